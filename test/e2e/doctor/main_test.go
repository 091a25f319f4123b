// Package doctor_test tests daytwo doctor, and that daytwo status says "All is well" only when it is.
package doctor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// operated is a cluster with the operator. Its tests run one after another, and each leaves it healthy.
func operated(t *testing.T) *harness.Sandbox {
	t.Helper()
	sb := harness.Shared(t, harness.Options{Operator: true, Workers: 1, AllowForbidden: true})
	eventually(t, sb.Kubeconfig, "status --check", 0, "All is well", "rollouts")
	return sb
}

// bare is a cluster without the operator.
func bare(t *testing.T) *harness.Sandbox {
	t.Helper()
	return harness.Shared(t, harness.Options{Workers: 1})
}

// differs returns an error unless a result has the exit status and the texts. A text that starts with "!" must be
// absent. Runs of spaces count as one.
func differs(result harness.Result, code int, texts ...string) error {
	output := strings.Join(strings.Fields(result.Stdout+" "+result.Stderr), " ")
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(output, text) == absent {
			return fmt.Errorf("%q is there: %t\n%s", text, absent, result)
		}
	}
	if result.Code != code {
		return fmt.Errorf("want the exit status %d\n%s", code, result)
	}
	return nil
}

func run(t *testing.T, kubeconfig, line string) harness.Result {
	t.Helper()
	return harness.Command{Kubeconfig: kubeconfig, Args: strings.Fields(line)}.Run(t)
}

func expect(t *testing.T, kubeconfig, line string, code int, texts ...string) harness.Result {
	t.Helper()
	result := run(t, kubeconfig, line)
	harness.Must(t, differs(result, code, texts...))
	return result
}

func eventually(t *testing.T, kubeconfig, line string, code int, texts ...string) {
	t.Helper()
	harness.Eventually(t, "daytwo "+line, func() error { return differs(run(t, kubeconfig, line), code, texts...) })
}

// applyFor applies documents, and returns the function that deletes them.
func applyFor(t *testing.T, sb *harness.Sandbox, documents string) (remove func()) {
	t.Helper()
	sb.Apply(t, documents)
	return func() {
		for _, obj := range harness.Objects(t, documents) {
			harness.Must(t, sb.Client.Delete(t.Context(), obj))
			harness.AwaitGone(t, sb, obj)
		}
	}
}

const policy = `{apiVersion: daytwo.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: masters}, spec: ` +
	`{pools: [master]}}`
