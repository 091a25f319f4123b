package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/deploy"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/operator"
)

func levels(t *testing.T, findings []Finding) string {
	t.Helper()
	var all []Level
	for _, f := range findings {
		if all = append(all, f.Level); (f.Level == OK) != (f.Remedy == "") {
			t.Errorf("%s %q has the remedy %q", f.Level, f.Message, f.Remedy)
		}
	}
	return fmt.Sprint(all)
}

func TestRelease(t *testing.T) {
	for versions, want := range map[string]string{
		"4.21.3": "[OK]", "4.15.9": "[OK Warning]", "4.12.0": "[Problem]", "5.3.0": "[Warning]",
		"4.22.0 4.21.3": "[OK Warning]", "next": "[Problem]",
	} {
		live := &configv1.ClusterVersion{}
		for _, version := range strings.Fields(versions) {
			live.Status.History = append(live.Status.History, configv1.UpdateHistory{
				Version: version, State: configv1.PartialUpdate,
			})
		}
		live.Status.History[len(live.Status.History)-1].State = configv1.CompletedUpdate
		e := &checker{state: &cluster.State{ClusterVersion: live}}
		if got := levels(t, e.release(t.Context())); got != want {
			t.Errorf("%s: got %s, want %s", versions, got, want)
		}
	}
}

func TestPlatform(t *testing.T) {
	for topology, want := range map[configv1.TopologyMode]string{
		configv1.HighlyAvailableTopologyMode: "no MachineSet", configv1.ExternalTopologyMode: "hosted",
		configv1.SingleReplicaTopologyMode: "one node",
	} {
		e := &checker{
			state: &cluster.State{
				Infrastructure: &configv1.Infrastructure{
					Status: configv1.InfrastructureStatus{ControlPlaneTopology: topology},
				},
			},
		}
		findings := e.platform(t.Context())
		if got := findings[len(findings)-1]; !strings.HasSuffix(levels(t, findings), "Warning]") ||
			!strings.Contains(got.Message, want) {
			t.Errorf("%s: got %v, want a warning with %q", topology, got, want)
		}
	}
}

func TestJudgeProbe(t *testing.T) {
	call := func(webhook, cause string) error {
		return apierrors.NewInternalError(
			fmt.Errorf(`failed calling webhook %q: failed to call webhook: Post "https://10.0.0.7:443/": %s`,
				webhook, cause))
	}
	const own = "tokens.machinesets.daytwo.dev"
	for name, tc := range map[string]struct {
		marked bool
		err    error
		level  Level
		says   string
	}{
		"answered": {true, nil, OK, "answered"},
		"refused by itself": {
			false, errors.New(`admission webhook "` + own + `" denied the request: no`), OK, "answered",
		},
		"ignored": {false, nil, Problem, "did not reach the webhook"},
		"left to the policy": {
			false, errors.New(`ValidatingAdmissionPolicy 'daytwo-machineset-tokens' denied request`), Problem,
			"did not reach the webhook",
		},
		"untrusted": {
			false, call(own, "x509: certificate signed by unknown authority"), Problem, "does not trust",
		},
		"firewalled":        {false, call(own, "context deadline exceeded"), Problem, "no answer in time"},
		"otherwise broken":  {false, call(own, "EOF"), Problem, "the call fails"},
		"another's is down": {false, call("policy.acme.example.com", "EOF"), NotChecked, "another webhook"},
		"not allowed": {
			false, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`User "acme"`)), NotChecked, "may not",
		},
	} {
		got := probeFinding("it", tc.marked, tc.err)
		text := fmt.Sprint(got)
		if got.Level != tc.level || !strings.Contains(got.Message, tc.says) || strings.Contains(text, "acme") ||
			strings.Contains(text, "10.0.0.7") {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// A feature whose roles move to another file would otherwise pass with nothing checked.
func TestEveryGrantOfDeployIsFound(t *testing.T) {
	dirs := []string{"operator"}
	for _, f := range operator.Features() {
		dirs = append(dirs, "features/"+f.Name)
	}
	for _, dir := range dirs {
		if grants, err := grantsIn(dir, "daytwo"); err != nil || len(grants) == 0 {
			t.Errorf("%s: %d grants, and the error %v", dir, len(grants), err)
		}
		names, _ := fs.Glob(deploy.FS, dir+"/*.yaml")
		for _, name := range names {
			data, _ := deploy.FS.ReadFile(name)
			if !strings.HasSuffix(name, "rbac.yaml") &&
				strings.Contains(string(data), "{kind: ServiceAccount, name: daytwo,") {
				t.Errorf("%s binds a role to the operator; put that in a file whose name ends in rbac.yaml", name)
			}
		}
	}
	grants, _ := grantsIn("operator", "platform")
	for _, want := range []string{
		"update leases.coordination.k8s.io daytwo in platform",
		"patch operatorconfigs.daytwo.dev/status in the cluster",
	} {
		if !slices.ContainsFunc(grants, func(g grant) bool { return describeGrant(g) == want }) {
			t.Errorf("no grant to %s", want)
		}
	}
}
