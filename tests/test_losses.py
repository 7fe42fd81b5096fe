import math
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch.nn.functional import cross_entropy

from ratiolearn import losses
from ratiolearn.ratios import objectives

PAGE = Path(__file__).parents[1] / "book" / "reference" / "losses.md"
# Each is the name of a function, its module and their settings.
BINARY = [
    ("logistic", losses.LogisticLoss, {}),
    ("gamma_cross_entropy", losses.GammaCrossEntropyLoss, {"gamma": 1e-3}),
    ("gamma_cross_entropy", losses.GammaCrossEntropyLoss, {"gamma": 2.0}),
    ("donsker_varadhan", losses.DonskerVaradhanLoss, {}),
    ("nwj", losses.NWJLoss, {}),
    ("infonce", losses.InfoNCELoss, {}),
]
MODULES = [module(**settings) for _, module, settings in BINARY]
MODULES.append(losses.MulticlassGammaCrossEntropyLoss(2.0))
each_binary = pytest.mark.parametrize(("name", "module", "settings"), BINARY)
each_module = pytest.mark.parametrize("objective", MODULES, ids=str)
each_full = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
each_half = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
matrices = (
    st.integers(2, 5)
    .flatmap(lambda n: arrays(np.float64, (n, n), elements=st.floats(-5, 5), fill=st.nothing()))
    .map(torch.tensor)
)


def draw(*shape, dtype=torch.float32):
    return torch.tensor(np.random.default_rng(shape).standard_normal(shape)).to(dtype)


def value_and_gradients(function, *inputs, scale=1.0):
    inputs = [each.clone().requires_grad_() for each in inputs]
    value = function(*inputs)
    return value.detach(), *torch.autograd.grad(scale * value, inputs)


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def relative_error(actual, expected):
    return ((actual.double() - expected).norm() / expected.norm()).item()


def naive(objective, matrix):
    """The textbook formula, one pair at a time, with no care for overflow."""
    n, ratio, gamma = len(matrix), matrix.exp(), getattr(objective, "gamma", 0)
    true = torch.stack([ratio[i, i] for i in range(n)])
    shuffled = torch.stack([ratio[i, j] for i in range(n) for j in range(n) if i != j])
    sharp, power = 1 + gamma, gamma / (1 + gamma)
    match objective:
        case losses.LogisticLoss():
            return (1 + 1 / true).log().mean() + (1 + shuffled).log().mean()
        case losses.GammaCrossEntropyLoss():
            scores = ((1 + true**-sharp) ** -power).mean(), ((1 + shuffled**sharp) ** -power).mean()
            return -2 / gamma * (sum(scores) / 2).log()
        case losses.MulticlassGammaCrossEntropyLoss():
            return -((true**sharp / (ratio**sharp).sum(1)) ** power).mean().log() / gamma
        case losses.DonskerVaradhanLoss():
            return shuffled.mean().log() - true.log().mean()
        case losses.NWJLoss():
            return shuffled.mean() / math.e - true.log().mean()
        case losses.InfoNCELoss():
            return -(true / ratio.mean(1)).log().mean()


@each_module
@given(matrix=matrices)
def test_value_and_gradient_equal_the_naive_formula(objective, matrix):
    actual = value_and_gradients(losses.SimilarityLoss(objective), matrix)
    torch.testing.assert_close(actual, value_and_gradients(partial(naive, objective), matrix))


@each_module
@given(matrix=matrices, data=st.data())
def test_the_order_of_the_batch_does_not_matter(objective, matrix, data):
    order, loss = data.draw(st.permutations(range(len(matrix)))), losses.SimilarityLoss(objective)
    torch.testing.assert_close(loss(matrix[order][:, order]), loss(matrix))


@each_module
@given(matrix=matrices)
def test_descent_raises_the_true_pairs_and_lowers_the_shuffled(objective, matrix):
    _, gradient = value_and_gradients(losses.SimilarityLoss(objective, symmetric=True), matrix)
    on_true, on_shuffled = losses.split_similarities(gradient)
    assert on_true.max() < 1e-12
    assert on_shuffled.min() > 0


@given(matrix=matrices)
def test_the_bounds_keep_their_order_and_their_ceiling(matrix):
    logits = losses.split_similarities(matrix)
    assert losses.nwj(*logits) >= losses.donsker_varadhan(*logits) - 1e-12
    assert -losses.infonce(*logits) <= math.log(len(matrix))


@given(n=st.integers(2, 50), gamma=st.floats(0.1, 10), outlier=st.floats(-1e4, 0))
def test_one_true_pair_costs_a_bounded_amount_however_wrong_it_is(n, gamma, outlier):
    positive = torch.tensor([outlier] + [50.0] * (n - 1), dtype=torch.float64)
    loss = losses.gamma_cross_entropy(positive, -positive[1:], gamma)
    assert 0 < loss <= -2 / gamma * math.log(1 - 1 / (2 * n)) + 1e-12


@each_module
def test_the_reference_page_says_rightly_which_objectives_need_an_offset(objective):
    matrix, loss = draw(6, 6, dtype=torch.float64), losses.SimilarityLoss(objective)
    answer = "No" if torch.isclose(loss(matrix - 3), loss(matrix)) else "Yes"
    assert f"| `{type(objective).__name__}` | {answer} |" in PAGE.read_text("utf-8")


@each_module
def test_a_shuffled_pair_that_is_masked_with_minus_infinity_does_not_pull(objective):
    masked, low = draw(4, 4), draw(4, 4)
    masked[0, 1], low[0, 1] = -math.inf, -1e4
    loss = partial(value_and_gradients, losses.SimilarityLoss(objective, symmetric=True))
    torch.testing.assert_close(loss(masked), loss(low))
    assert loss(masked)[1][0, 1] == 0


@each_module
def test_no_step_waits_to_read_a_value_from_the_device(objective):
    # A tensor on the meta device has no values, so reading one raises.
    assert losses.SimilarityLoss(objective)(torch.empty(4, 4, device="meta")).is_meta


@each_binary
@each_full
def test_full_precision_is_bit_for_bit_what_the_estimators_use(name, module, settings, dtype):
    logits = draw(9, dtype=dtype), draw(9, 4, dtype=dtype)
    expected = value_and_gradients(partial(getattr(objectives, name), **settings), *logits)
    for public in partial(getattr(losses, name), **settings), module(**settings):
        assert_identical(value_and_gradients(public, *logits), expected)


@each_full
@pytest.mark.parametrize("label_type", [torch.int64, torch.int32, torch.uint8], ids=str)
def test_the_multiclass_objective_takes_any_integer_labels(dtype, label_type):
    logits, labels = draw(9, 4, dtype=dtype), torch.arange(9) % 4
    inner = partial(objectives.multiclass_gamma_cross_entropy, labels=labels, gamma=2.0)
    function = partial(losses.multiclass_gamma_cross_entropy, gamma=2.0)
    for public in function, losses.MulticlassGammaCrossEntropyLoss(2.0):
        actual = value_and_gradients(partial(public, labels=labels.to(label_type)), logits)
        assert_identical(actual, value_and_gradients(inner, logits))


@each_module
@each_half
@pytest.mark.parametrize("autocast", [False, True])
def test_half_precision_logits_lose_only_the_rounding_of_their_gradient(objective, dtype, autocast):
    is_multiclass = isinstance(objective, losses.MulticlassGammaCrossEntropyLoss)
    function = partial(objective, labels=torch.arange(300)) if is_multiclass else objective
    logits = [3 * draw(300, dtype=dtype), 3 * draw(300, 300, dtype=dtype)][is_multiclass:]
    exact, *slopes = value_and_gradients(function, *(z.double() for z in logits), scale=1024)
    with torch.autocast("cpu", dtype, enabled=autocast):
        value, *gradients = value_and_gradients(function, *logits, scale=1024)
    assert value.dtype == torch.float32
    assert value.item() == pytest.approx(exact.item(), rel=1e-5)
    for gradient, slope in zip(gradients, slopes, strict=True):
        assert relative_error(gradient, slope) < torch.finfo(dtype).eps


@each_half
def test_a_million_shuffled_pairs_keep_their_value_and_their_scaled_gradient(dtype):
    logits = draw(1000, dtype=dtype) + 3, draw(1000, 1000, dtype=dtype) - 3
    loss = partial(value_and_gradients, losses.gamma_cross_entropy, scale=2.0**16)
    exact, *slopes = loss(*(z.float() for z in logits))
    with torch.autocast("cpu", dtype):
        value, *gradients = loss(*logits)
    assert_identical(value, exact)
    for gradient, slope in zip(gradients, slopes, strict=True):
        assert relative_error(gradient, slope) < torch.finfo(dtype).eps


@each_module
@each_half
def test_logits_whose_exponentials_overflow_float16_keep_their_value(objective, dtype):
    matrix = 15 * draw(8, 8, dtype=dtype)
    exact = losses.SimilarityLoss(objective)(matrix.double())
    with torch.autocast("cpu", dtype):
        value = losses.SimilarityLoss(objective)(matrix)
    assert value.item() == pytest.approx(exact.item(), rel=1e-5)


@each_module
@each_half
def test_an_encoder_under_autocast_gets_the_full_precision_gradient(objective, dtype):
    x, loss = draw(512, 16), losses.SimilarityLoss(objective, symmetric=True)
    u = x + draw(16, 512).T

    def step(weights):
        return loss((x.to(weights) @ weights) @ (u.to(weights) @ weights).T)

    weights = draw(16, 8) / 10
    exact, slope = value_and_gradients(step, weights.double(), scale=1024)
    value, gradient = value_and_gradients(torch.autocast("cpu", dtype)(step), weights, scale=1024)
    assert value.item() == pytest.approx(exact.item(), abs=2 * torch.finfo(dtype).eps)
    assert relative_error(gradient, slope) < 5 * torch.finfo(dtype).eps


@each_binary
def test_a_matrix_is_its_diagonal_against_the_rest(name, module, settings):
    matrix = draw(5, 5)
    rest = matrix[~torch.eye(5, dtype=torch.bool)].reshape(5, 4)
    expected = module(**settings)(matrix.diagonal(), rest)
    for objective in module(**settings), partial(getattr(losses, name), **settings):
        assert_identical(losses.SimilarityLoss(objective)(matrix), expected)


@pytest.mark.parametrize(
    ("objective", "shift"),
    [(losses.InfoNCELoss(), math.log(6)), (losses.MulticlassGammaCrossEntropyLoss(0.0), 0)],
)
def test_the_row_objectives_meet_torchs_cross_entropy(objective, shift):
    matrix = draw(6, 6, dtype=torch.float64)
    rows, columns = (cross_entropy(each, torch.arange(6)) - shift for each in (matrix, matrix.T))
    torch.testing.assert_close(losses.SimilarityLoss(objective)(matrix), rows)
    both = losses.SimilarityLoss(objective, symmetric=True)(matrix)
    torch.testing.assert_close(both, (rows + columns) / 2)


def test_gamma_can_change_between_steps():
    objective, logits = losses.GammaCrossEntropyLoss(1.0), (draw(5), draw(7))
    objective.gamma = 0.0
    assert_identical(objective(*logits), losses.logistic(*logits))


@each_module
def test_nan_reaches_the_loss_where_a_gradient_scaler_can_see_it(objective):
    matrix = draw(4, 4)
    matrix[0, 1] = math.nan
    assert losses.SimilarityLoss(objective)(matrix).isnan()


@each_binary
@pytest.mark.parametrize(
    ("positive", "negative", "error", "message"),
    [
        (np.zeros(3), draw(3), TypeError, "positive must be a torch.Tensor, not ndarray"),
        (draw(3), torch.arange(3), TypeError, "negative must hold floating-point logits"),
        (draw(3), torch.zeros(3, 0), ValueError, "negative is empty"),
        (draw(3, 1), draw(3), ValueError, r"positive must have shape \(n,\), not \(3, 1\)"),
        (draw(3, 3), draw(3), ValueError, "split_similarities"),
    ],
)
def test_bad_logits_are_refused(name, module, settings, positive, negative, error, message):
    with pytest.raises(error, match=message):
        getattr(losses, name)(positive, negative, **settings)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (losses.infonce, (draw(4), draw(2, 4)), ValueError, "a row of rivals for each"),
        (losses.infonce, (draw(4), draw(8)), ValueError, "a row of rivals for each"),
        (losses.split_similarities, (draw(3, 4),), ValueError, r"shape \(n, n\)"),
        (losses.split_similarities, (draw(1, 1),), ValueError, "drop_last"),
        (losses.gamma_cross_entropy, (draw(3), draw(3), -1), ValueError, "gamma must be"),
        (losses.GammaCrossEntropyLoss, (math.nan,), ValueError, "gamma must be"),
        (losses.MulticlassGammaCrossEntropyLoss, ("1",), ValueError, "gamma must be"),
        (losses.SimilarityLoss, (losses.InfoNCELoss,), TypeError, "an instance"),
        (losses.SimilarityLoss, ("infonce",), TypeError, "an instance"),
        (losses.SimilarityLoss, (losses.multiclass_gamma_cross_entropy,), TypeError, "Give the"),
    ],
)
def test_other_mistakes_are_refused(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(*arguments)


@pytest.mark.parametrize(
    ("logits", "labels", "error", "message"),
    [
        (draw(2), torch.tensor([0, 1]), ValueError, "logits must have shape"),
        (draw(2, 3), [0, 1], TypeError, "labels must be a torch.Tensor"),
        (draw(2, 3), torch.zeros(2), TypeError, "labels must hold integers"),
        (draw(2, 3), torch.tensor([0]), ValueError, "one for each row"),
        (draw(2, 3), torch.tensor([0, 3]), ValueError, "from 0 to 2"),
        (draw(2, 3), torch.tensor([0, -100]), ValueError, "from 0 to 2"),
    ],
)
def test_bad_classes_are_refused(logits, labels, error, message):
    with pytest.raises(error, match=message):
        losses.multiclass_gamma_cross_entropy(logits, labels)


def test_the_example_of_the_reference_page_learns():
    (example,) = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.M)
    names = {}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        exec(example, names)
    assert (names["similarities"].argmax(1) == torch.arange(64)).float().mean() > 0.8
