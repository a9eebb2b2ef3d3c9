"""Bundles whose explanation graph is written by hand, so that a test knows what it gives."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from spotcast.model.bundle import MANIFEST, Bundle, Graph, bundled, digest
from spotcast.model.data.series import HOUR
from spotcast.model.features.tokens import HORIZON

QUERIES = [(0, 1), (23, 1)]
KEYS = [(0, 0), (-48, 24), (-1, 1), (5, 1)]
EVEN = [[0.25] * 4] * 2
SHARES = [0.5, 0.3, 0.2]  # of the first head's delays; the second's have collapsed


def staged(heads=(EVEN,), decomposes=False, step=HOUR):
    """The bundled model with one layer, `mine`, of these weights. Its trend is the regressions' anchor."""
    constants = {"mine/weights": heads, "mine/queries": QUERIES, "mine/keys": KEYS}
    if decomposes:
        constants |= {
            "mine/picks": [[1, 2, 3]] * len(heads),
            "mine/shares": [SHARES, [0.8, 0.15, 0.05]][: len(heads)],
        }
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.float32(value)))
        for name, value in constants.items()
    ]
    if decomposes:
        nodes += [
            helper.make_node("Constant", [], ["first"], value_int=0),
            helper.make_node("Gather", ["horizon", "first"], ["anchors"], axis=2),
            helper.make_node("Squeeze", ["anchors"], ["trend"]),
        ]
    horizon = helper.make_tensor_value_info("horizon", TensorProto.FLOAT, [1, 24, HORIZON.width])
    names = [*constants, *["trend"] * decomposes]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    graph = helper.make_graph(nodes, "staged", [horizon], outputs)
    file = helper.make_model_gen_version(
        graph, opset_imports=[helper.make_opsetid("", 20)]
    ).SerializeToString()

    base = next(bundle for bundle in bundled() if bundle.manifest.step == step)
    entry = Graph(file="explain.onnx", horizon=24 * HOUR // step, batch=1, digest=digest(file))
    manifest = base.manifest.model_copy(update={"explanation": entry})
    return Bundle(
        base.path, manifest, {**base.files, entry.file: file, MANIFEST: manifest.model_dump_json().encode()}
    )
