"""The local test environment: real Terraform, Helm and kube-apiserver, and a mock of AWS.

Fixtures (tests/conftest.py). A test that uses one is marked `bed` automatically.

    bed         a Bed, empty for each test module: AWS, an API server and a chart registry
    clean_bed   the same Bed, emptied for this one test
    kube        the Bed's API server
    workspace   makes a Workspace with no server behind it: enough for `validate`

For example:

    def test_applies(clean_bed, tmp_path):
        terraform = clean_bed.workspace(synthesized_folder, program="tofu")
        terraform.apply()
        assert terraform.plan().changes == {}
        assert clean_bed.kube.get("NodePool", "default")
        assert clean_bed.aws.client("sqs").list_queues()["QueueUrls"]

Each class documents itself: bed.Bed, kube.Kube, aws.account.Account, terraform.Workspace.
"""
