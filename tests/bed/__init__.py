"""An offline test bed: real Terraform, Helm and kube-apiserver against a stand-in for AWS.

Fixtures (tests/conftest.py); mark their users with `@pytest.mark.bed`:

    kube        a Kube, new for each test module: an API server alone
    bed         a Bed, new for each test module: AWS, an API server and a chart registry
    clean_bed   the module's Bed, reset for this one test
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
