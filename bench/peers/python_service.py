"""A baseline matmul service on aiohttp and CuPy. Its one argument is the port to listen on."""

import sys

import cupy
from aiohttp import web
from safetensors.numpy import load, save


async def matmul(request: web.Request) -> web.Response:
    if request.content_type == "application/x-safetensors":
        arrays = load(await request.read())
        product = cupy.asarray(arrays["a"]) @ cupy.asarray(arrays["b"])
        return web.Response(body=save({"result": product.get()}))
    fields = await request.json()
    a, b = (cupy.asarray(fields[name], fields.get("dtype", "float64")) for name in "ab")
    return web.json_response({"result": {"data": (a @ b).get().tolist()}})


if __name__ == "__main__":
    app = web.Application(client_max_size=2**32)
    app.router.add_post("/v1/matmul", matmul)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
