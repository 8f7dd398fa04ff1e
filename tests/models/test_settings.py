import json
import subprocess
import sys

import pytest

from evoforge.errors import UsageError
from evoforge.models import ModelSettings, ModelSpec, Price


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, evoforge.models; print(sorted({'litellm', 'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"name": "openai/a", "api_bass": "x"}], "Did you mean api_base"),
        ([{"api_base": "http://127.0.0.1"}], "no name"),
        ([{"name": "openai/a", "concurrency": 0}], "concurrency"),
        ([{"name": "openai/a", "price": {"input": 1}}], "not a price"),
        ([{"name": "openai/a", "price": -1}], "not a price"),
        ([{"name": "openai/a", "timeout": 1}, {"name": "openai/a", "timeout": 2}], "two different"),
        ([7], "holds a"),
    ],
)
def test_mistakes_are_named(entries, message):
    with pytest.raises(UsageError, match=message):
        ModelSettings(task=entries).resolve()


def test_settings_given_in_one_role_hold_in_the_others():
    roles, specs = ModelSettings(task="openai/a", reflect=[ModelSpec("openai/a", timeout=3)]).resolve()
    assert roles == {"task": ["openai/a"], "reflect": ["openai/a"], "holdout": []}
    assert specs["openai/a"].timeout == 3


def test_two_functions_with_one_name_stay_apart():
    first, second = (lambda prompt: "1"), (lambda prompt: "2")
    roles, _ = ModelSettings(task=[first, second], reflect=[second]).resolve()
    assert (roles["task"], roles["reflect"]) == (["python/lambda", "python/lambda-2"], ["python/lambda-2"])


def test_saved_settings_hold_no_key_and_can_be_read_back(monkeypatch):
    monkeypatch.setenv("MINE", "hidden-0")
    params = {
        "api_key": "hidden-1",
        "extra_headers": {"X-Anything": "hidden-2"},
        "extra_body": {"nested": [{"access_token": "hidden-3"}], "top_k": 5},
        "user": "hidden-0",
        "max_tokens": 9,
    }
    spec = {"name": "openai/a", "api_base": "http://me:hidden-4@127.0.0.1/v1?code=hidden-5", "params": params}
    spec |= {
        "api_key_env": "MINE",
        "price": {"input": 1, "output": 2, "tiers": [{"above": 9, "input": 3, "output": 4}]},
    }
    mistaken = {"name": "openai/b", "api_key_env": "gsk_hidden6"}
    saved = ModelSettings(task=[spec, mistaken], api_base="http://hidden-7@127.0.0.1/hidden-0/v1").to_json()
    assert "hidden" not in json.dumps(saved)
    read = ModelSettings(**saved).resolve()[1]["openai/a"]
    assert (read.api_base, read.api_key_env, read.price.cost(10, 0)) == ("http://127.0.0.1/v1", "MINE", 30e-6)
    assert (read.params["max_tokens"], read.params["extra_body"]["top_k"]) == (9, 5)


def test_tiers_and_cached_input_are_priced():
    price = Price.parse(
        {"input": 2, "output": 8, "cached_input": 1, "tiers": [{"above": 100, "input": 4, "output": 6}]}, ""
    )
    assert price.cost(100, 10, cached_tokens=40) == pytest.approx((60 * 2 + 40 + 80) / 1e6)
    assert price.cost(101, 10) == pytest.approx((404 + 60) / 1e6)
    assert all(price.cost(size, 1000) <= price.most(101, 1000) for size in range(102))
