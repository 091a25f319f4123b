package flux_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/appliers/stage"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestFlux(t *testing.T) {
	f := start(t)
	t.Run("token sets stay in sync", f.tokenSets)
	t.Run("WorkerPools and guarded pools stay in sync", f.pools)
	t.Run("force deletes nothing that daytwo refuses", f.refusals)
	t.Run("force deletes what the cluster calls invalid", f.invalid)
	t.Run("while the operator is down", f.outage)
}

func (f flux) tokenSets(t *testing.T) {
	fixed := stage.TokenSet(t, "aws", "fixed")
	burst := stage.TokenSet(t, "aws", "burst", "  replicas: 1\n", "") + "---\n" + stage.Autoscaler("burst")
	f.apply(t, fixed, burst)
	f.AwaitSet(t, "fixed", 1, harness.InfraName+"-worker-profile")
	f.AwaitSet(t, "burst", 1)
	f.findsNoDrift(t, fixed, burst)

	t.Log("The autoscaler's count and the MCO's image are no drift, and outlast a commit.")
	f.Patch(t, stage.Set("burst"), "spec: {replicas: 2}")
	f.PatchProvider(t, "burst", "ami: {id: ami-0bbb}")
	f.AwaitSet(t, "burst", 2)
	f.findsNoDrift(t, fixed, burst)
	burst = stage.Edit(t, burst, "volumeSize: 120", "volumeSize: 200")
	f.apply(t, fixed, burst)
	harness.Must(t, f.SetHas(t, "burst", 2, "ami-0bbb", `"volumeSize":200`))

	t.Log("An edit by hand is undone.")
	f.PatchProvider(t, "fixed", "iamInstanceProfile: {id: by-hand}")
	f.apply(t, fixed, burst)
	harness.Must(t, f.SetHas(t, "fixed", 1, harness.InfraName+"-worker-profile"))
	f.findsNoDrift(t, fixed, burst)
}

func (f flux) pools(t *testing.T) {
	files := []string{stage.Policy("edge"), stage.Pools(t, "edge"), stage.Example(t, "workerpools/gpu.yaml")}
	harness.Must(t, f.wait(f.apply(t, files...), harness.Timeout))
	nodes := harness.List(t, f.Sandbox, &corev1.NodeList{}, client.HasLabels{"node-role.kubernetes.io/edge"})
	if len(nodes.Items) != 3 {
		t.Errorf("the wait ended at %d of 3 nodes", len(nodes.Items))
	}
	f.AwaitPool(t, "edge", v1alpha1.RolloutIdle, 3)
	f.findsNoDrift(t, files...)

	t.Log("Git says paused: false, and the guard holds the pool.")
	files = append(files, stage.Config(t, "edge"))
	f.apply(t, files...)
	f.AwaitPool(t, "edge", v1alpha1.RolloutAwaitingApproval, 0)
	f.findsNoDrift(t, files...)
	harness.Must(t, f.PoolIs(t, "edge", v1alpha1.RolloutAwaitingApproval, 0))

	t.Log("Git says maxUnavailable: 2, and one canary goes.")
	files[0] = stage.Edit(t, files[0], "soak: 2s", "soak: 1h")
	harness.Must(t, f.wait(f.apply(t, files...), harness.Timeout))
	f.Run(t, "approve", "pool/edge").Expect(t, 0)
	harness.Eventually(t, "the soak, while Flux reconciles without a pause", func() error {
		f.apply(t, files...)
		return f.PoolIs(t, "edge", v1alpha1.RolloutSoaking, 1)
	})
	f.findsNoDrift(t, files...)

	files[0] = stage.Policy("edge")
	f.apply(t, files...)
	f.AwaitPool(t, "edge", v1alpha1.RolloutIdle, 3)
	f.findsNoDrift(t, files...)
}

// refuses expects an error with that text, and says whether Flux answered it with a delete.
func (f flux) refuses(t *testing.T, name, file, text string) (deleted bool) {
	t.Helper()
	mark := harness.Now()
	if _, err := f.reconcile(t, file); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
	return len(f.Deletes(t, mark, f.user, name)) > 0
}

func (f flux) refusals(t *testing.T) {
	set := stage.TokenSet(t, "aws", "kept")
	f.apply(t, set)
	f.AwaitSet(t, "kept", 1)
	const ownLabel = "        machine.openshift.io/cluster-api-machineset: kept\n"
	const tokenName = "gitops-friendly-machinesets.redhat-cop.io/token-name"
	for name, tc := range map[string]struct{ file, text string }{
		"another selector":    {stage.OtherSelector(t, set), "the selector of a stored set cannot change"},
		"a bad token name":    {stage.Annotated(t, set, tokenName, ""), "token"},
		"a misplaced image":   {stage.Edit(t, set, "m6i.xlarge", "DAYTWO_BOOTIMAGE"), "DAYTWO_BOOTIMAGE"},
		"opting out":          {stage.Edit(t, set, `enabled: "true"`, `enabled: "false"`), "nothing replaced"},
		"a bad provider spec": {stage.Edit(t, set, "{region:", "{tenancy: rented, region:"), "tenancy"},
		"labels off selector": {stage.Edit(t, set, ownLabel, ""), "selector"},
	} {
		if f.refuses(t, "kept", tc.file, tc.text) {
			t.Fatalf("Flux deleted the set over %s", name)
		}
	}
	harness.Must(t, f.SetHas(t, "kept", 1))
}

// invalid checks the deletions that docs/guides/gitops.md warns of. It also shows that force is on in the other tests.
func (f flux) invalid(t *testing.T) {
	set := stage.TokenSet(t, "aws", "lost", "replicas: 1", "replicas: 0")
	f.apply(t, set)
	if !f.refuses(t, "lost", stage.Edit(t, set, "replicas: 0", "deletePolicy: Eldest"), "deletePolicy") {
		t.Error("Flux kept a set that fails its schema")
	}

	plain := stage.WithoutTokens(t, stage.TokenSet(t, "aws", "plain", "replicas: 1", "replicas: 0"))
	f.apply(t, plain)
	mark := harness.Now()
	f.apply(t, stage.OtherSelector(t, plain))
	if len(f.Deletes(t, mark, f.user, "plain")) == 0 {
		t.Error("Flux kept a set that has not opted in, although its selector changed")
	}

	t.Log("A WorkerPool is deleted too, and its nodes stay.")
	pool := stage.Edit(t, stage.Example(t, "workerpools/general.yaml"),
		"replicas: 3", "replicas: 1\n  deletionPolicy: Delete")
	harness.Must(t, f.wait(f.apply(t, pool), harness.Timeout))
	mark = harness.Now()
	if !f.refuses(t, "general", stage.Edit(t, pool, "replicas: 1", "replicas: -1"), "replicas") {
		t.Error("Flux kept a WorkerPool that fails its schema")
	}
	harness.Must(t, f.wait(f.apply(t, pool), harness.Timeout))
	changed := f.Requests(t, mark).On("machines", "machinesets").Writes().Where(func(r harness.Request) bool {
		return r.Verb == "create" || r.Verb == "delete" && strings.Contains(r.Name, "general")
	})
	if len(changed) > 0 {
		t.Errorf("the new pool did not pick up the old one's node:\n%s", changed)
	}

	f.apply(t, stage.Policy("spare"))
	if !f.refuses(t, "spare", stage.Edit(t, stage.Policy("spare"), "pools: [spare]", "pools: []"),
		"at least one pool") {
		t.Error("Flux kept a RolloutPolicy that fails its schema")
	}
}

func (f flux) outage(t *testing.T) {
	set := stage.TokenSet(t, "aws", "alone", "replicas: 1", "replicas: 0")
	f.apply(t, set)
	f.Operator.Stop(t)
	if f.refuses(t, "alone", set, "failed calling webhook") {
		t.Error("Flux deleted the set as the webhook was down")
	}

	t.Log("What the operator has not seen is not ready, so nothing that depends on it goes ahead.")
	pool := stage.Edit(t, stage.Example(t, "workerpools/gpu.yaml"), "name: gpu", "name: unseen")
	for _, file := range []string{stage.Policy("unseen"), pool} {
		if err := f.wait(f.apply(t, file), time.Second); err == nil {
			t.Errorf("Flux took this for ready:\n%s", file)
		}
	}

	t.Log("An uninstall takes the webhook along, and leaves the admission policy.")
	webhook := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "daytwo-machinesets"}}
	harness.Must(t, f.Client.Delete(t.Context(), webhook))
	mark := harness.Now()
	harness.Eventually(t, "the policy's refusal", func() error {
		if _, err := f.reconcile(t, set); err == nil || !strings.Contains(err.Error(), "nothing replaced") {
			return fmt.Errorf("got the error %w", err)
		}
		return nil
	})
	if deletes := f.Deletes(t, mark, f.user, "alone"); len(deletes) > 0 {
		t.Errorf("Flux deleted the set:\n%s", deletes)
	}
}
