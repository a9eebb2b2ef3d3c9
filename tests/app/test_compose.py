from pathlib import Path

import pytest
import yaml

from spotcast.app.settings import PREFIX, Settings

ROOT = Path(__file__).parents[2]
FIXED = {"host", "port", "device", "models", "cache"}  # by the image or the file
OF_SERVING = {"api_key", "workers", "log_level"}


@pytest.mark.parametrize("file", ["docker-compose.yml", "deploy/compose.yml"])
def test_containers_get_every_setting_and_share_a_writable_cache(file):
    services = yaml.safe_load((ROOT / file).read_text())["services"]
    caches = set()
    for name, service in services.items():
        if "build" not in service:
            continue
        given = service["environment"]
        wanted = Settings.model_fields.keys() - FIXED - (OF_SERVING if name == "retrain" else set())
        assert {PREFIX + setting.upper() for setting in wanted} <= given.keys()
        cache = Path(given["SPOTCAST_CACHE"])
        (mount,) = [volume for volume in service["volumes"] if cache.is_relative_to(volume.split(":")[1])]
        assert not mount.endswith(":ro")
        caches.add((mount, cache))
    assert len(caches) == 1
