"""The service that one would write with aiohttp and CuPy. Its argument is a port."""

import sys

import cupy
from aiohttp import web


async def matmul(request: web.Request) -> web.Response:
    fields = await request.json()
    product = cupy.asarray(fields["a"], "float64") @ cupy.asarray(fields["b"], "float64")
    return web.json_response({"result": {"data": product.get().tolist()}})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/matmul", matmul)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
