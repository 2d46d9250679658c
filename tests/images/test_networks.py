import numpy as np
import pytest

from tests.images.planted import REGIONS, SIDE, faces

REASON = "needs PyTorch and Captum: install the 'images' extra"
torch = pytest.importorskip("torch", reason=REASON)
pytest.importorskip("captum", reason=REASON)


class Planted(torch.nn.Module):
    """One channel sees a bright mouth and the other a dark one."""

    def __init__(self, ending):
        super().__init__()
        self.ending, self.dropout = ending, torch.nn.Dropout()
        self.convolution = torch.nn.utils.skip_init(torch.nn.Conv2d, 3, 2, 1, bias=False)
        self.convolution.weight.data = torch.tensor([[-1.0] * 3, [1.0] * 3]).reshape(2, 3, 1, 1)

    def forward(self, batch):
        seen = self.convolution((batch - 0.5) * torch.tensor(REGIONS["mouth"]))
        return self.ending(self.dropout(seen).sum(dim=(2, 3)) / 12)


ENDINGS = {
    "logits": lambda z: z,
    "softmax": lambda z: z.softmax(1),
    "one logit": lambda z: z[:, 1] - z[:, 0],
    "sigmoid": lambda z: (z[:, 1:] - z[:, :1]).sigmoid(),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_both_gradient_methods_join_the_panel_and_find_the_signal(create, ending):
    module = Planted(ENDINGS[ending])
    engine = create(model=module)
    for image in faces(3, seed=1):
        attribution = (answer := engine.explain(image, full=True)).attribution
        results = {each["name"]: each["values"] for each in attribution["explainers"]}
        gap = answer.prediction["score"] - attribution["baseline"]
        only = {"eyes": 0, "nose": 0, "mouth": gap, "background": 0}
        assert results["pixel-integrated-gradients"] == pytest.approx(only, abs=1e-4)
        assert results["grad-cam"] == pytest.approx(only | {"mouth": abs(gap)}, abs=1e-4)
    for values in engine.pixel_maps(image).values():
        assert values.shape == (SIDE, SIDE) and not values[~REGIONS["mouth"]].any()
    assert module.training and module.convolution.weight.grad is None


def test_the_consensus_with_a_network_names_the_region_and_replays(create):
    engine = create(model=Planted(ENDINGS["logits"]))
    engine.populate(count=8)
    values = [answer.attribution["values"] for answer in engine.explain_many(faces(20, seed=2))]
    assert np.mean([max(own, key=lambda n: abs(own[n])) == "mouth" for own in values]) >= 0.95
    assert engine.audit.replay()["reproduced"] == 28
