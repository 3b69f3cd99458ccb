import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def extract_code_block(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_example_prints_documented_output(capsys):
    namespace = {}
    exec(extract_code_block("python"), namespace)
    assert capsys.readouterr().out == extract_code_block("text")
    assert set(namespace["decisions"]) == {"declined", "subscribed"}


def test_link_targets_exist():
    link_targets = re.findall(r'(?:\]\(|src=")([^#)"]+)', README)
    assert len(link_targets) > 10
    assert [target for target in link_targets if not (ROOT / target).exists()] == []
