import pytest
import torch

from embeddings import registry
from reader import Embedding, InputError, Reader, register_embedding, train_reader
from reader.commands import main

PLUGIN = """
import copy, torch
from reader import Embedding, register_embedding, register_transform

@register_embedding("hashed")
class HashedEmbedding(Embedding):
    def __init__(self, tokenizer):
        super().__init__(tokenizer)
        self.embedding_dim, self.table = 32, torch.nn.Embedding(997, 32)

    def forward(self, token_ids):
        return self.table(token_ids % 997)

@register_transform("uppercase_question")
def uppercase_question(example, rng):
    yield copy.replace(example, question=example.question.upper())
"""


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    import embeddings.static  # noqa: F401  The copy must hold the built-in embeddings.

    monkeypatch.setattr(registry, "_classes", dict(registry._classes))
    (path := tmp_path / "my_plugin.py").write_text(PLUGIN)
    return path


def test_plugin_trains_resumes_reloads_and_is_never_imported_by_the_model(
    train, plugin, tmp_path, interrupt_at_step, capsys, monkeypatch
):
    flags = (
        f"--plugin {plugin} --embedding hashed --transform uppercase_question --variant-sampling all".split()
    )
    flags += ["--hidden", "8", "--batch-size", "8"]
    with interrupt_at_step(10):
        assert train(*flags) == 130
    assert train(*flags) == 0
    assert "Resuming" in (log := capsys.readouterr().err)
    assert "Training on 100 questions" in log
    assert Reader.load(tmp_path / "run").answer("When?", "Xyzzy")[0].text == "Xyzzy"

    del registry._classes["hashed"]
    monkeypatch.chdir(tmp_path)
    arguments = ["ask", "When?", "--context", "noon", "--model", "run"]
    assert main(arguments) == 2
    assert "'hashed' is not registered; import the module that registers it" in capsys.readouterr().err


def test_edited_plugin_makes_another_run(train, plugin, tmp_path, capsys):
    flags = ("--embedding", "hashed+random", "--hidden", 8, "--limit", 5)
    assert train("--plugin", plugin, *flags) == 0
    (edited := tmp_path / "edited.py").write_text(PLUGIN.replace("997", "991"))
    assert train("--plugin", edited, *flags) == 2
    assert "the content of --embedding differs" in capsys.readouterr().err


def test_plugin_receives_only_ids_of_the_vocabulary_and_its_frozen_weights_stay(sample, tmp_path):
    @register_embedding("table")
    class TableEmbedding(Embedding):
        def __init__(self, tokenizer):
            super().__init__(tokenizer)
            self.embedding_dim = 4
            self.table = torch.nn.Embedding.from_pretrained(torch.ones(tokenizer.vocabulary_size, 4))

        def forward(self, token_ids):
            return self.table(token_ids)

    options = {"embedding": "table", "hidden": 8, "epochs": 1, "vocabulary": 5, "no_match_features": True}
    reader = train_reader(sample / "dev.json", output_directory=tmp_path / "run", **options).reader
    assert reader.answer("When?", "Xyzzy")[0].text == "Xyzzy"
    assert not reader.model.config.match_features
    assert reader.model.network.embedding.table.weight.eq(1).all()


def test_wrong_output_shape_is_refused_before_training(sample, tmp_path):
    @register_embedding("flat")
    class FlatEmbedding(Embedding):
        embedding_dim = 4

        def forward(self, token_ids):
            return token_ids.float()

    with pytest.raises(
        InputError, match=r"'flat' maps ids of shape \(2, 3\) to \(2, 3\); return \(2, 3, 4\)"
    ):
        train_reader(sample / "dev.json", output_directory=tmp_path / "run", embedding="flat")


@pytest.mark.parametrize(
    ("name", "base", "message"),
    [
        ("glove", Embedding, "built in"),
        ("a+b", Embedding, "cannot be named"),
        ("mine", object, "not a subclass"),
    ],
)
def test_bad_registration_is_refused(name, base, message):
    with pytest.raises(InputError, match=message):
        register_embedding(name)(type("Custom", (base,), {}))
