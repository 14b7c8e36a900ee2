"""Starts the test cloud."""

import functools
import json
import logging
import os
import threading
from contextlib import contextmanager

import boto3
import pytest
from moto.core.base_backend import BackendDict
from moto.ec2.models import ec2_backends
from moto.ec2.models.amis import Ami
from moto.ec2.utils import random_ami_id
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from support.cli import Scratch
from support.cloud.account import Account
from support.cloud.gateway import ADMIN_KEY, PRODUCT_KEY, Gateway
from support.cloud.iam import evaluator
from support.cloud.iam.judge import Judge
from support.cloud.network import isolated
from support.cloud.services import Services
from support.cloud.strict import ACCOUNT, Strict

REGIONS = ("us-east-1", "eu-west-1", "ap-south-1")
BUCKET = "cibake-tests"


@functools.cache
def _moto():
    return DomainDispatcherApplication(create_backend_app)


@functools.cache
def _admin():
    return boto3.Session(ADMIN_KEY, "dummy")


class Cloud:
    def __init__(self, url, gateway, strict, account, outside, patch):
        self.account = account  # quotas, and what the role may do
        self.url = url
        self.gateway = gateway  # the product's calls, and faults to inject
        self.strict = strict  # guests, lag and paging
        self.outside = outside  # `with cloud.outside():` has the machine's network, and no cloud
        self.patch = patch  # a MonkeyPatch that lasts as long as the cloud
        self.services = Services(gateway, strict, patch)  # Fast Launch and resource shares
        self.judge = Judge(gateway, self.services)
        self.judge.meet(_settings(REGIONS))
        self._clients = {}

    def client(self, service, region=REGIONS[0]):
        """For a test's own calls."""
        if (service, region) not in self._clients:
            self._clients[service, region] = _admin().client(service, region, endpoint_url=self.url)
        return self._clients[service, region]

    def ec2(self, region=REGIONS[0]):
        """moto's own state. Hold `gateway.lock` to change it while the product runs."""
        return ec2_backends[ACCOUNT][region]

    def add_image(self, name, region=REGIONS[0], tags=None, **attributes):
        """An AMI from nowhere, as moto's object. Give `owner_id` and `public` for a vendor's."""
        with self.gateway.lock:
            backend = self.ec2(region)
            usual = {"root_device_type": "ebs", "architecture": "x86_64", "virtualization_type": "hvm"}
            image = Ami(backend, random_ami_id(), name=name, tags=tags, **usual | attributes)
            image.ebs_snapshot.add_tags(tags or {})
            backend.amis[image.id] = image
            return image

    def add_key(self, region=REGIONS[0], **request):
        """The ARN of a new KMS key."""
        return self.client("kms", region).create_key(**request)["KeyMetadata"]["Arn"]

    def project(self, root, regions=REGIONS, more="", **aws):
        """A scratch project with an [aws] table. `more` is further TOML."""
        scratch = Scratch(root)
        scratch.write("cibake.toml", text := _settings(regions, **aws) + more)
        self.judge.meet(text)
        return scratch


def _settings(regions, **aws):
    table = {"region": regions[0], "regions": list(regions[1:]), "bucket": BUCKET} | aws
    return "[aws]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in table.items())


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


@contextmanager
def running_cloud():
    """An empty account with one bucket. Meanwhile this thread, and all that it starts, can reach nothing else."""
    evaluator.install()
    with isolated() as outside, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)

        def app(environ, start_response):
            strict.catch_up()
            return _moto()(environ, start_response)

        gateway = Gateway(app)
        strict = Strict(gateway.lock)
        strict.install(patch)
        account = Account(gateway, strict, patch)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", 0, gateway, threaded=True)
        url = f"http://127.0.0.1:{server.port}"
        for name, value in _variables(url).items():
            patch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            cloud = Cloud(url, gateway, strict, account, outside, patch)
            cloud.client("s3").create_bucket(Bucket=BUCKET)
            yield cloud
            refusals = cloud.judge.refusals()
            assert not refusals, f"the release role may not: {refusals}"
        finally:
            server.shutdown()
            server.server_close()
            with gateway.lock:
                BackendDict.reset()


def _variables(url):
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": PRODUCT_KEY,
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
        "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
