package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/appliers/stage"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const syncOptions = "argocd.argoproj.io/sync-options"

// letDelete gives Argo CD what the example's role withholds, for one set.
func (a argoCD) letDelete(t *testing.T, set string) {
	a.Apply(t, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s}
rules: [{apiGroups: [machine.openshift.io], resources: [machinesets], resourceNames: [%[1]s], verbs: [delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: User, name: %[2]q}]`, set, a.user), harness.InNamespace(harness.MachineNamespace))
}

// syncSet syncs a set by hand under its sync options, and returns the message and Argo CD's attempts to delete it.
func (a *application) syncSet(file, options, wantPhase string) (string, harness.Requests) {
	a.t.Helper()
	mark := harness.Now()
	phase, message := a.syncByHand(gitserver.Files{"set.yaml": stage.Annotated(a.t, file, syncOptions, options)})
	if !strings.Contains(wantPhase, phase) {
		a.t.Errorf("%s: the sync ended as %s, want %s: %s", options, phase, wantPhase, message)
	}
	return message, a.Deletes(a.t, mark, a.user, a.name+"-set")
}

func (a argoCD) deliverSet(t *testing.T, name string, m mode, file string) *application {
	app := a.deliver(t, name, m, gitserver.Files{"set.yaml": file})
	app.awaitSynced("Healthy")
	return app
}

func TestForceAndReplace(t *testing.T) {
	a := start(t, "aws")

	t.Run("a denial is not answered by a delete", func(t *testing.T) {
		inEachMode(t, "denied", func(t *testing.T, name string, m mode) {
			set := stage.TokenSet(t, "aws", name+"-set")
			a.letDelete(t, name+"-set")
			app := a.deliverSet(t, name, m, set)
			for _, options := range []string{"Force=true", "Replace=true"} {
				phase := "Failed"
				if !m.localDiff {
					phase = "Failed or Error" // The sync's own diff meets the denial first, unless that is cached.
				}
				message, deletes := app.syncSet(stage.OtherSelector(t, set), options, phase)
				denied := strings.Contains(message, "the selector of a stored set cannot change")
				unsent := !m.clientSide && strings.Contains(message, "--force cannot be used with --server-side")
				if len(deletes) > 0 || !denied && !unsent {
					t.Errorf("%s: the sync said %q, and deleted:\n%s", options, message, deletes)
				}
			}
			harness.Must(t, a.SetHas(t, name+"-set", 1))
		})
	})

	// The rest holds what docs/guides/gitops.md warns of, and shows that the options are at work above.
	t.Run("Force fails any server-side apply", func(t *testing.T) {
		set := stage.TokenSet(t, "aws", "forced-set")
		message, _ := a.deliverSet(t, "forced", mode{}, set).syncSet(set, "Force=true", "Failed")
		if !strings.Contains(message, "--force cannot be used with --server-side") {
			t.Errorf("the sync said %q", message)
		}
	})

	t.Run("Force deletes what a client-side apply finds invalid", func(t *testing.T) {
		set := stage.TokenSet(t, "aws", "invalid-set")
		a.letDelete(t, "invalid-set")
		app := a.deliverSet(t, "invalid", mode{localDiff: true, clientSide: true}, set)
		invalid := stage.Edit(t, set, "replicas: 1", "deletePolicy: Eldest")
		if _, deletes := app.syncSet(invalid, "Force=true", "Failed"); len(deletes) == 0 {
			t.Error("Argo CD kept the set")
		}
	})

	t.Run("Force with Replace deletes at any sync, unless the role forbids it", func(t *testing.T) {
		const both = "Force=true,Replace=true"
		set := stage.TokenSet(t, "aws", "both-set")
		app := a.deliverSet(t, "both", mode{}, set)
		if _, deletes := app.syncSet(set, both, "Failed"); len(deletes) == 0 || !deletes[0].Forbidden {
			t.Errorf("want a delete that RBAC refuses, got:\n%s", deletes)
		}
		a.letDelete(t, "both-set")
		if _, deletes := app.syncSet(set, both, "Succeeded"); len(deletes) == 0 || deletes[0].Forbidden {
			t.Errorf("want a delete, got:\n%s", deletes)
		}
		if _, deletes := app.syncSet(set, "Prune=false", "Succeeded"); len(deletes) == 0 {
			t.Error("the sync that removes the options did not heed those of the stored set")
		}
	})

	t.Run("Replace resets a count that the file leaves out", func(t *testing.T) {
		set := stage.TokenSet(t, "aws", "count-set", "  replicas: 1\n", "")
		app := a.deliverSet(t, "count", mode{}, set)
		a.Patch(t, stage.Set("count-set"), "spec: {replicas: 2}")
		a.PatchProvider(t, "count-set", "ami: {id: ami-0bbb}")
		a.AwaitSet(t, "count-set", 2)
		app.syncSet(set, "Replace=true", "Succeeded")
		a.AwaitSet(t, "count-set", 1, "ami-0bbb")
	})

	t.Run("Replace does not lift the guard's pause", func(t *testing.T) {
		pools := stage.Edit(t, stage.Pools(t, "replaced"),
			"  name: replaced\n", "  name: replaced\n  annotations: {"+syncOptions+": Replace=true}\n")
		files := gitserver.Files{"policy.yaml": stage.Policy("replaced"), "pools.yaml": pools}
		app := a.deliver(t, "replaced", mode{}, files)
		app.awaitSynced("Healthy")
		a.AwaitPool(t, "replaced", v1alpha1.RolloutIdle, 3)
		files["config.yaml"] = stage.Config(t, "replaced")
		app.push(files)
		app.awaitSynced("Suspended")
		a.AwaitPool(t, "replaced", v1alpha1.RolloutAwaitingApproval, 0)

		mark := harness.Now()
		if phase, message := app.syncByHand(files); phase != "Succeeded" {
			t.Fatalf("the sync ended as %s: %s", phase, message)
		}
		if writes := a.Writes(t, mark, a.user).On("machineconfigpools"); len(writes) == 0 ||
			writes[0].Verb != "update" {
			t.Errorf("want the pool replaced, got:\n%s", writes)
		}
		app.rests("Suspended")
		harness.Must(t, a.PoolIs(t, "replaced", v1alpha1.RolloutAwaitingApproval, 0))
	})
}
