"""The API server, through `kubectl proxy`. It is for what tests do often, since kubectl is slow to start."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import websocket


class Api:
    def __init__(self, proxy_socket):
        self.proxy_socket = str(proxy_socket)

    def text(self, method, path, body=None, user=None, media_type="application/json"):
        headers = {"Content-Type": media_type} | ({"Impersonate-User": user} if user else {})
        with closing(HTTPConnection("localhost")) as connection:
            connection.sock = self._connect()
            connection.request(method, f"/{path}", body and json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status < 400, json.loads(text)["message"] if text.startswith("{") else text
        return text

    def request(self, *arguments, **options):
        return json.loads(self.text(*arguments, **options))

    def read(self, path):
        return self.request("GET", path)

    def execute(self, pod_path, command):
        """Yields the command's output and errors as they come, until it or its container ends."""
        query = urlencode({"command": command, "stdout": "true", "stderr": "true"}, doseq=True)
        url, options = f"ws://localhost/{pod_path}/exec?{query}", {"subprotocols": ["v4.channel.k8s.io"]}
        with closing(websocket.create_connection(url, socket=self._connect(), **options)) as stream:
            # Each frame starts with the number of its channel, and the third has the outcome.
            while (frame := stream.recv()) and frame[0] != 3:
                if frame[1:]:
                    yield frame[1:].decode()

    def _connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self.proxy_socket)
        return connection
