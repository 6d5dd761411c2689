"""Requests that an ASGI or WSGI application answers. Each is a run, and a trace if it takes a step."""
