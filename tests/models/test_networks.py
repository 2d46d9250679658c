import numpy as np
import pytest

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.loading import load_named, load_stored
from cbr_xai.models.networks import torch_probabilities

torch = pytest.importorskip("torch")
nn = torch.nn


def linear(width):
    layer = nn.Linear(3, width)
    layer.weight.data = torch.arange(3.0 * width).reshape(width, 3).sin() / 50
    layer.bias.data.fill_(0.5)  # so that every logit could pass for a probability
    return layer


def raw(module, data):
    return module(torch.tensor(data.numbers.to_numpy(), dtype=torch.float32)).detach()


@pytest.mark.parametrize("last", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)])
def test_logits_and_probabilities_agree(data, ask, last):
    answer = ask(nn.Sequential(linear(3), last), data.numbers, targets=data.three.tolist())
    assert answer.labels == ["high", "low", "mid"]
    np.testing.assert_allclose(answer.outputs, raw(linear(3), data).softmax(1), atol=1e-6)


@pytest.mark.parametrize("last", [nn.Identity(), nn.Sigmoid()])
def test_one_output_is_a_probability_only_for_two_classes(data, ask, last):
    module = nn.Sequential(linear(1), last)
    answer = ask(module, data.numbers, labels=[0, 1])
    np.testing.assert_allclose(answer.outputs[:, 1:], raw(linear(1), data).sigmoid(), atol=1e-6)
    np.testing.assert_allclose(ask(module, data.numbers).outputs, raw(module, data), atol=1e-6)


def test_one_output_near_zero_and_one_is_a_number_and_not_a_logit(data, ask):
    assert ask(linear(1), data.numbers, targets=[0, 1]).labels is None
    wide = linear(1)
    wide.weight.data *= 100
    answer = ask(wide, data.numbers, targets=[0, 1])
    assert (answer.labels, answer.scale.endswith("not a probability")) == ([0, 1], True)


def test_a_training_module_is_evaluated_and_left_as_it_was(data, ask):
    module = nn.Sequential(linear(2), nn.BatchNorm1d(2), nn.Dropout(), nn.Dropout().eval())
    answer = ask(module, data.numbers)
    assert [part.training for part in module] == [True, True, True, False]
    assert module[1].num_batches_tracked == 0
    np.testing.assert_allclose(answer.outputs, raw(module.eval(), data).softmax(1), atol=1e-6)


def test_images_use_the_same_function():
    images = np.random.default_rng(0).random((5, 2, 4, 4))
    module = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    logits = np.exp(images.mean(axis=(2, 3)))
    expected = logits / logits.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(torch_probabilities(module, images[:2])(images), expected, atol=1e-6)


def test_text_columns_and_several_quantities_are_refused(data):
    with pytest.raises(ModelError, match="column 'town'"):
        adapt(linear(2), data.mixed)
    with pytest.raises(ModelError, match="several quantities"):
        adapt(linear(2), data.numbers, targets=data.amount.tolist())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["torch", "torchscript", "torch-export"])
def test_torch_files_need_consent(data, ask, tmp_path, monkeypatch, kind):
    module, path = linear(2), tmp_path / "model.pt2"
    if kind == "torch":
        torch.save(module, path)
    elif kind == "torchscript":
        torch.jit.script(module).save(path)
    else:
        shapes = ({0: torch.export.Dim("rows")},)
        torch.export.save(
            torch.export.export(module, (torch.ones(4, 3),), dynamic_shapes=shapes), path
        )
    source = load_named(path)[1]
    assert source["kind"] == kind
    answer = ask(load_stored(source), data.numbers)
    np.testing.assert_allclose(answer.outputs, raw(module, data).softmax(1), atol=1e-6)
    monkeypatch.setenv("CBR_XAI_HOME", str(tmp_path / "other"))
    with pytest.raises(ModelError, match="would run code"):
        load_stored(source)
