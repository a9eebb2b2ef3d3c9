"""Asking for a live market."""

from datetime import datetime


def get(client, market="DE-LU", **options):
    response = client.get(f"/forecast/{market}", params=options)
    assert response.status_code == 200, response.text
    return response.json()


def codes(answer):
    return {warning["code"]: warning["message"] for warning in answer["warnings"]}


def seconds(stamp):
    return int(datetime.fromisoformat(stamp).timestamp())
