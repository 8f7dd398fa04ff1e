# The published files of each set: a pinned address, and for each file its place under that address and its SHA-256.
snips:
  address: https://raw.githubusercontent.com/sonos/nlu-benchmark/b86ac7f1577868c42158d0dec77db50956046696/2017-06-custom-intent-engines/
  files:
    train_AddToPlaylist_full.json: [AddToPlaylist/train_AddToPlaylist_full.json, fee1b4645352e70ed8a40f1f87c3b53fc3bf75f8ebc82252a22b82c107e75b01]
    validate_AddToPlaylist.json: [AddToPlaylist/validate_AddToPlaylist.json, 14cc9ee49ae477b1452632a6e835498cf4c32da397b16967c82abb3e50403e83]
    train_BookRestaurant_full.json: [BookRestaurant/train_BookRestaurant_full.json, 7677e82cd6e9a8191f0a4502568c786278c984900b4796d3628e46f1abf73ef4]
    validate_BookRestaurant.json: [BookRestaurant/validate_BookRestaurant.json, 4f7258ccc768b777b2eb8916532db9aa50dbd058ddf1ffb0dc59218963e7442a]
    train_GetWeather_full.json: [GetWeather/train_GetWeather_full.json, 86f414b2ad8a993134d85d16e25e5d337beae47cef993c0af2a5f440405c60f6]
    validate_GetWeather.json: [GetWeather/validate_GetWeather.json, 60c095e193655d6ca92be220fed3926ca25e18cd70c85664145efe25d80993af]
    train_PlayMusic_full.json: [PlayMusic/train_PlayMusic_full.json, 901ddbe9781d1fdb8196e789c543f80df3d29ca6e237da64947905adcc0312e4]
    validate_PlayMusic.json: [PlayMusic/validate_PlayMusic.json, 922212775e26259d5bffeaf79b6048d070ca017d229df00b2cc9800f71c75d20]
    train_RateBook_full.json: [RateBook/train_RateBook_full.json, bb43e4b74134300d5766f6b420d0357a63402987a225f6dc92c806c9c040ce04]
    validate_RateBook.json: [RateBook/validate_RateBook.json, c1f8b4114da0bb5e8afd78a8062766e18b2eabb0e717539598db01b09d04619b]
    train_SearchCreativeWork_full.json: [SearchCreativeWork/train_SearchCreativeWork_full.json, 87b3432de48c71c205aa5238b41d9e3f2d70bdfcd0bea2427544fb9e4bd5e5bb]
    validate_SearchCreativeWork.json: [SearchCreativeWork/validate_SearchCreativeWork.json, 8a5e830eddb185d3e4a9d27ded140a145d04766bdce0e58834676ede32d13e77]
    train_SearchScreeningEvent_full.json: [SearchScreeningEvent/train_SearchScreeningEvent_full.json, 5447e9440c02e2fb08c3ae16b9f58a4d1332b4bc77fd34691402b02aa4399765]
    validate_SearchScreeningEvent.json: [SearchScreeningEvent/validate_SearchScreeningEvent.json, 81e1445713e03c7c3e615353c5f3fee05f369fe9834100b9b9735900a96b9498]
banking77:
  address: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/
  files:
    train.csv: [train.csv, b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b]
    test.csv: [test.csv, d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d]
clinc150:
  address: https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/
  files:
    data_full.json: [data_full.json, 36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0]
    domains.json: [domains.json, b947b579d3b8e74b06f93b01083d8efaff2888b43a3e362533bd88a6e1211b3a]
gsm8k:
  address: https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/
  files:
    train.jsonl: [train.jsonl, 17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465]
    test.jsonl: [test.jsonl, 3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14]
bbh:
  address: https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/bbh/
  files:
    boolean_expressions.json: [boolean_expressions.json, ea6c754ec005e2d3f2d085d349a740f593b5764f32ea4638ffed4cfc0061b12a]
    sports_understanding.json: [sports_understanding.json, 63ca262858f6176864515cd8cf53cdaa40839ebecc155b726d77930855d167bf]
    object_counting.json: [object_counting.json, 8acef14dbbdd40d2326ef7755750b6b5fe919fef06276af1bab3f1c297f022ff]
bfcl:
  address: https://raw.githubusercontent.com/ShishirPatil/gorilla/6ea57973c7a6097fd7c5915698c54c17c5b1b6c8/berkeley-function-call-leaderboard/bfcl_eval/data/
  files:
    BFCL_v4_multiple.json: [BFCL_v4_multiple.json, aef168155ebd74b7ac2401198b201343bc7d16d7a3d7e0d4e6d8ee82c6969b2a]
    possible_answer_BFCL_v4_multiple.json: [possible_answer/BFCL_v4_multiple.json, 244e00ce9395df948bcafc7bee64e8f9c87ef70887587d83cae45b13699f3047]
