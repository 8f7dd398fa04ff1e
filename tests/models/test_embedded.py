"""The embedded backend against `generate`, on tiny networks with random weights."""

import asyncio
import random
import time

import pytest

from evoforge.errors import ContextOverflow, ModelUnavailable, UsageError
from evoforge.models import Limits, ModelSpec, Request
from evoforge.models.embedded import engine, runners

# isort: split
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

WORDS = [f"w{number}" for number in range(58)]
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} <end> {% endfor %}assistant"
UNUSUAL = {
    "mistral": {"sliding_window": 12},
    "gemma3_text": {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]},
    "qwen2": {"use_sliding_window": True, "sliding_window": 12, "max_window_layers": 1},
    "phi3": {"sliding_window": 12},
    "gemma2": {"sliding_window": 12},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def save_model(folder, kind="llama", template=TEMPLATE):
    vocabulary = {
        word: index for index, word in enumerate(["<pad>", "<end>", "?", "system", "user", "assistant", *WORDS])
    }
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>", chat_template=template)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "max_position_embeddings": 256}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    tokens = {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1, "tie_word_embeddings": False}
    config = AutoConfig.for_model(kind, **sizes, **heads, **tokens, initializer_range=0.3, **UNUSUAL.get(kind, {}))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = AutoModelForCausalLM.from_config(config).eval()
    network.save_pretrained(folder)
    return network


def local(folder, **params):
    return ModelSpec(f"local/{folder}", params={"dtype": "float32", **params})


def conversations(count):
    """Three system prompts, two of which begin alike, each before various questions and one repeated question."""
    rng = random.Random(0)
    base = rng.choices(WORDS, k=40)
    systems = [" ".join(words) for words in (base, base[:25] + WORDS[:9], WORDS[:5])]
    questions = ["w1"] * 6 + [" ".join(rng.choices(WORDS, k=rng.randint(1, 30))) for _ in range(count - 6)]
    return [
        [{"role": "system", "content": systems[index % 3]}, {"role": "user", "content": question}]
        for index, question in enumerate(questions)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("llama")
    save_model(path)
    return path


@pytest.mark.parametrize(
    ("kind", "in_place"),
    [
        *((kind, ("cpu",)) for kind in [*sorted(runners.PACKABLE), "gemma2", "gpt2", "lfm2"]),
        *((kind, ()) for kind in ("llama", "gemma3_text")),  # as on an accelerator
    ],
)
def test_a_batch_gives_what_generate_gives(rig, tmp_path, monkeypatch, kind, in_place):
    monkeypatch.setattr(runners, "IN_PLACE", in_place)
    monkeypatch.setattr(engine, "CPU_STEP_TOKENS", 48)
    monkeypatch.setattr(runners, "CPU_MEMORY", 64_000)  # so that requests wait for room, and prefixes are forgotten
    network = save_model(tmp_path, kind)
    run = rig(local(tmp_path))
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    chats = conversations(12)
    replies = run.together([run.send(chat, 3 + index % 5) for index, chat in enumerate(chats)])
    for index, (chat, reply) in enumerate(zip(chats, replies, strict=True)):
        prompt = tokenizer.apply_chat_template(chat, return_tensors="pt")["input_ids"]
        output = network.generate(prompt, max_new_tokens=3 + index % 5, do_sample=False)[0, prompt.shape[1] :]
        assert reply.text == tokenizer.decode(output, skip_special_tokens=True)
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (prompt.shape[1], len(output))
        assert reply.truncated == (output[-1] != 1)
    assert len({reply.text for reply in replies}) > 4


@pytest.mark.parametrize(("kind", "native"), [*((kind, True) for kind in sorted(runners.PACKABLE)), ("llama", False)])
def test_bfloat16_mostly_agrees_with_float32(rig, tmp_path, monkeypatch, kind, native):
    save_model(tmp_path, kind)
    if not native:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    runs = [rig(local(tmp_path, dtype=dtype)) for dtype in ("bfloat16", "float32")]
    narrow, wide = (run.together([run.send(chat, 1) for chat in conversations(30)]) for run in runs)
    assert sum(one.text == other.text for one, other in zip(narrow, wide, strict=True)) >= 20


def test_a_shared_prefix_is_read_once(rig, folder, monkeypatch):
    run, read, step = rig(local(folder)), [], runners.PackedRunner.step
    run.ask()
    monkeypatch.setattr(runners.PackedRunner, "step", lambda *call: read.extend(n for _, n in call[1]) or step(*call))
    run.together([run.send("w0 " * 100 + word, 1) for word in WORDS[:20]])
    assert sum(read) <= 101 + 20 * 3


def test_a_second_vote_does_not_read_its_prompt_again(rig, folder, monkeypatch):
    monkeypatch.setattr(engine, "CPU_STEP_TOKENS", 50)
    monkeypatch.setattr(runners, "CPU_MEMORY", 400_000)  # the cache holds 8 of the 24 prompts
    run, read, step = rig(local(folder, device="cpu")), [], runners.PackedRunner.step

    def slowly(runner, pieces):
        time.sleep(0.005)  # as a real model does, it leaves the callers time to ask again
        read.extend(count for _, count in pieces)
        return step(runner, pieces)

    async def twice(word):
        return [await run.send(f"{word} " * 95, 1, temperature=1.0, seed=seed) for seed in range(2)]

    run.ask()
    monkeypatch.setattr(runners.PackedRunner, "step", slowly)
    run.together(map(twice, WORDS[:24]))
    assert sum(read) < 1.3 * 24 * 98


def test_sampling_and_latency_depend_on_the_request_alone(rig, folder):
    states = torch.get_rng_state(), random.getstate()
    run = rig(local(folder))
    alone = run.ask("w1", temperature=1.0, top_p=0.9, seed=3)
    batch = run.together([run.send("w1", temperature=1.0, top_p=0.9, seed=seed) for seed in range(8)])
    assert batch[3] == alone
    assert len({reply.text for reply in batch}) > 4
    assert run.ask("w1", temperature=1.0, top_p=1e-6).text == run.ask("w1").text
    assert 0 < run.ask("w1", 1).usage.seconds < run.ask("w1 " * 50, 1).usage.seconds
    assert torch.equal(torch.get_rng_state(), states[0])
    assert random.getstate() == states[1]


def test_a_short_request_passes_a_long_one_and_a_cancelled_one_harms_neither(rig, folder):
    run = rig(local(folder))
    prompt = next(word for word in WORDS if run.ask(word, 60).truncated)
    cancelled = asyncio.wait_for(run.send(prompt, 200), 0.001)
    long, _, short = run.together([run.send(prompt, 60), cancelled, run.send("w2", 1)])
    assert [call["output_tokens"] for call in run.events("call") if "error" not in call][-2:] == [1, 60]
    assert (long.text, short.text) == (run.ask(prompt, 60).text, run.ask("w2", 1).text)


def test_an_overflow_is_free(rig, folder):
    run = rig(local(folder), limits=Limits(tokens=300))
    with pytest.raises(ContextOverflow, match="256"):
        run.ask("w1 " * 400)
    assert run.ask("w1 " * 250, 99).usage.tokens <= 256
    assert run.budget.spent.tokens <= 256


def test_prices_are_notional(rig, tmp_path):
    parameters = save_model(tmp_path).num_parameters()
    run = rig(local(tmp_path), notional_price_per_billion=[1e6, 2e6])
    assert run.gateway.estimate(run.name, 1000, 1000) == pytest.approx(3 * parameters / 1e6)
    assert (run.gateway.paid, run.gateway.describe()[run.name]["notional"]) == (False, True)
    worst, usage = (
        run.gateway.worst_case(run.name, Request([{"role": "user", "content": "w1"}], 4)),
        run.ask("w1", 4).usage,
    )
    assert 0 < usage.usd <= worst.usd
    with pytest.raises(UsageError, match="notional_price_per_billion"):
        rig(local(tmp_path), notional_price_per_billion=None)


def test_a_template_with_no_system_role_gets_it_in_the_first_message(rig, tmp_path):
    save_model(
        tmp_path, template="{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}" + TEMPLATE
    )
    run = rig(local(tmp_path))
    assert run.ask([{"role": "system", "content": "w1"}, {"role": "user", "content": "w2"}]) == run.ask("w1 w2")


def test_a_folder_that_holds_no_chat_model_is_named(rig, tmp_path):
    with pytest.raises(UsageError, match="cannot be opened"):
        rig(local(tmp_path))
    save_model(tmp_path / "base", template=None)
    with pytest.raises(UsageError, match="no chat template"):
        rig(local(tmp_path / "base"))
    save_model(tmp_path / "chat")
    (tmp_path / "chat" / "model.safetensors").unlink()
    with pytest.raises(ModelUnavailable, match="could not be loaded"):
        rig(local(tmp_path / "chat")).ask()
