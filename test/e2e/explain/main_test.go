// Package explain_test gets the sandbox stuck, and asks daytwo why: live, from a snapshot and from a directory.
package explain_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/plan/explain"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// world is a sandbox, and the account as which daytwo reads it.
type world struct {
	*harness.Sandbox
	reader harness.Account
}

func (w world) run(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Args: args, Kubeconfig: w.reader.Kubeconfig}.Run(t)
}

func decode[T any](t *testing.T, result harness.Result) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(result.Expect(t, 0).Stdout), &value))
	return value
}

// chain returns the code of the first cause, of that one's first cause, and so on.
func chain(e explain.Explanation) string {
	var codes []string
	for causes := e.Causes; len(causes) > 0; causes = causes[0].Causes {
		codes = append(codes, causes[0].Code)
	}
	return strings.Join(codes, " ")
}

// await waits until an object is explained by that chain.
func (w world) await(t *testing.T, object, want string) (e explain.Explanation) {
	t.Helper()
	harness.Eventually(t, object+" to be explained by "+want, func() error {
		if e = decode[explain.Report](t, w.run(t, "explain", object, "-o", "json")).Explanations[0]; chain(e) != want {
			return fmt.Errorf("it is explained by [%s]: %s", chain(e), e.Summary)
		}
		return nil
	})
	return e
}

// follow runs the commands of the deepest cause's first remedy, as the administrator. Where oc is not
// installed, it makes the patch that they stand for.
func (w world) follow(t *testing.T, e explain.Explanation, obj client.Object, patch string) {
	t.Helper()
	if _, err := exec.LookPath("oc"); err != nil {
		w.Patch(t, obj, patch)
		return
	}
	for _, command := range e.Causes[0].Root().Remedies[0].Commands {
		harness.Command{
			Path: "sh", Args: []string{"-c", command}, Kubeconfig: w.Kubeconfig,
			Env: []string{"KUBECACHEDIR=" + w.Dir + "/cache"},
		}.Run(t).Expect(t, 0)
	}
}

// patchAs patches an object under the field manager of one of oc's commands.
func (w world) patchAs(t *testing.T, manager string, obj client.Object, patch string) {
	t.Helper()
	harness.Must(t, w.Client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)),
		client.FieldOwner(manager)))
}

func (w world) pool(t *testing.T) *mcfgv1.MachineConfigPool {
	t.Helper()
	return harness.Get(t, w.Sandbox, &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "worker"}})
}

// awaitRollout waits until the workers run another config than old.
func (w world) awaitRollout(t *testing.T, old string) {
	t.Helper()
	pool := w.pool(t)
	harness.Await(t, w.Sandbox, pool, "to be updated", func() bool {
		return pool.Status.Configuration.Name != old && pool.Status.Configuration.Name == pool.Spec.Configuration.Name
	})
}

func (w world) snapshot(t *testing.T) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "snapshot.json")
	harness.Must(t, os.WriteFile(name, []byte(w.run(t, "snapshot").Expect(t, 0).Stdout), 0o600))
	return name
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if rest, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, rest) == absent {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}
