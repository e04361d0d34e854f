from functools import partial

from bench.contender import Cell, Contender

# The one worker only hands work in. The services are processes of their own.
_RUNS = (Cell(1, 1), Cell(1, 64), Cell(1, 256), Cell(1, 1024))
_CALLS = (Cell(1, 1), Cell(1, 32), Cell(1, 256))
_cluster = partial(Contender, needs_kafka=True, traced=True)
_gateway = partial(_cluster, cells=_CALLS, warm_up_seconds=3, is_gateway=True)

CONTENDERS = [
    _cluster("deskhand", "bench.product.runs:on_kafka", _RUNS, warm_up_seconds=5, light_warm_up_seconds=40),
    _cluster("deskhand-all-traces", "bench.product.runs:tracing_all", _RUNS[3:], warm_up_seconds=10),
    Contender("deskhand-embedded", "bench.product.runs:embedded", _RUNS[:3], traced=True),
    _gateway("deskhand-grpc", "bench.product.gateway:over_grpc"),
    _gateway("deskhand-mcp", "bench.product.gateway:over_mcp"),
    _gateway("deskhand-rest", "bench.product.gateway:over_rest"),
]
