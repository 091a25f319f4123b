// Package flux_test applies files with the library behind Flux's kustomize-controller, called as that calls it.
package flux_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/test/appliers/stage"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// flux may do anything on its cluster, as Flux's own account may.
type flux struct {
	stage.Cluster
	user    string
	manager *ssa.ResourceManager
}

func start(t *testing.T) flux {
	c := stage.Start(t, "aws")
	account := c.Account(t, "default", "kustomize-controller")
	c.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flux}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: kustomize-controller, namespace: default}]`)
	harness.Eventually(t, "the binding", func() error {
		return account.Client.List(t.Context(), &corev1.NodeList{})
	})
	poller := polling.NewStatusPoller(account.Client, account.Client.RESTMapper(), polling.Options{})
	owner := ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"}
	return flux{c, account.User, ssa.NewResourceManager(account.Client, poller, owner)}
}

// reconcile is one pass of a Kustomization with force: true.
func (f flux) reconcile(t *testing.T, files ...string) (*ssa.ChangeSet, error) {
	t.Helper()
	objects := harness.Objects(t, strings.Join(files, "---\n"))
	harness.Must(t, normalize.UnstructuredList(objects))
	f.manager.SetOwnerLabels(objects, "nodes", "flux-system")
	options := ssa.DefaultApplyOptions()
	options.Force, options.WaitInterval = true, poll
	return f.manager.ApplyAllStaged(t.Context(), objects, options)
}

const poll = 200 * time.Millisecond

func (f flux) apply(t *testing.T, files ...string) *ssa.ChangeSet {
	t.Helper()
	changes, err := f.reconcile(t, files...)
	harness.Must(t, err)
	return changes
}

// wait is what wait: true adds.
func (f flux) wait(changes *ssa.ChangeSet, limit time.Duration) error {
	return f.manager.WaitForSet(changes.ToObjMetadataSet(), ssa.WaitOptions{
		Interval: poll, Timeout: limit, FailFast: true,
	})
}

// findsNoDrift waits for a pass without a write. It need not be the first: Flux reads an object before its dry run,
// and takes a controller's write between the two for drift. Real drift fails every pass.
func (f flux) findsNoDrift(t *testing.T, files ...string) {
	t.Helper()
	harness.Eventually(t, "Flux to find no drift", func() error {
		mark := harness.Now()
		changes := f.apply(t, files...)
		if writes := f.Writes(t, mark, f.user); len(writes) > 0 {
			return fmt.Errorf("it found\n%s\nand wrote\n%s", changes, writes)
		}
		return nil
	})
}
