import pytest

from evoforge.review import Change, Reviews


@pytest.fixture
def reviews(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return Reviews()


@pytest.fixture
def propose(reviews):
    """Queues new contents for files, by name, made from what they hold now."""

    def propose(contents, verdict="accepted", **more):
        paths = {name: reviews.store.root / name for name in contents}
        changes = [Change(p, p.read_bytes() if p.exists() else None, contents[name]) for name, p in paths.items()]
        return reviews.propose(changes, kind="repair", title="A change", verdict=verdict, **{"gain": 0.5, **more})

    return propose
