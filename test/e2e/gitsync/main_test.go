package gitsync_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type (
	files = gitserver.Files
	keys  = gitsynctest.Keys
)

// cluster is the sandbox that most tests share. Those that kill its operator, or change its nodes, are not parallel.
func cluster(t *testing.T) *harness.Sandbox {
	return harness.Shared(t, harness.Options{
		OpenAPI: true, Operator: true, OperatorArgs: []string{"--gitsync-max-checkout-mib=4"},
		OperatorEnv: []string{"DAYTWO_VAR_SITE=east", "NOT_FOR_TENANTS=hidden", "LOGGING_LEVEL=DEBUG"},
	})
}

func parallelSync(t *testing.T) (*harness.Sandbox, *gitsynctest.Sync) {
	t.Parallel()
	sb := cluster(t)
	return sb, gitsynctest.New(t, sb)
}

func wantState(t *testing.T, status gitsync.Status, state string) gitsync.Status {
	t.Helper()
	if status.ConfigState != state || status.RunState == gitsync.RunFailed {
		t.Fatalf("want state %s, got %+v", state, status)
	}
	return status
}

func wantFailure(t *testing.T, status gitsync.Status, texts ...string) gitsync.Status {
	t.Helper()
	if status.RunState != gitsync.RunFailed || status.ConfigState != gitsync.ConfigUnknown ||
		status.ChangeRecord != "# unknown" {
		t.Fatalf("want a failed run, got %+v", status)
	}
	wantText(t, status.Error, texts...)
	return status
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q is missing from:\n%s", text, got)
		}
	}
}

func wantValues(t *testing.T, s *gitsynctest.Sync, namesAndValues ...string) {
	t.Helper()
	for i := 0; i < len(namesAndValues); i += 2 {
		if got := s.Value(namesAndValues[i]); got != namesAndValues[i+1] {
			t.Fatalf("ConfigMap %s has %q, want %q", namesAndValues[i], got, namesAndValues[i+1])
		}
	}
}

func wantNoWrites(t *testing.T, sb *harness.Sandbox, since harness.Mark, s *gitsynctest.Sync) {
	t.Helper()
	if writes := sb.Writes(t, since, s.User()); len(writes) > 0 {
		t.Fatalf("the account wrote:\n%s", writes)
	}
}

// stored returns the operator's writes to the ConfigMaps that it keeps for one configuration.
func stored(t *testing.T, sb *harness.Sandbox, since harness.Mark, s *gitsynctest.Sync) harness.Requests {
	return sb.Operator.Writes(t, since).Where(func(r harness.Request) bool {
		return strings.HasPrefix(r.Name, s.Name+"-")
	})
}

func exists(t *testing.T, sb *harness.Sandbox, manifest string) bool {
	t.Helper()
	o := harness.Objects(t, manifest)[0]
	err := sb.Client.Get(t.Context(), client.ObjectKeyFromObject(o), o)
	harness.Must(t, client.IgnoreNotFound(err))
	return err == nil && o.GetDeletionTimestamp() == nil
}

func awaitMetric(t *testing.T, sb *harness.Sandbox, atLeast float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, "metric "+name, func() error {
		if sum, _ := sb.Operator.Metrics(t).Sum(name, labels...); sum < atLeast {
			return fmt.Errorf("%s%v is %v, want at least %v", name, labels, sum, atLeast)
		}
		return nil
	})
}

func awaitEvent(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, reason, text string) {
	t.Helper()
	harness.Eventually(t, "the event "+reason, func() error {
		events := sb.Events(t, s.Namespace, s.Name)
		for _, e := range events {
			if e.Reason == reason && strings.Contains(e.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("none of %d events says %q", len(events), text)
	})
}

func sign(key, body string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

// inVariables is a repository in the schema of openshift-provision, whose resources are one file of manifests.
func inVariables(manifests string) files {
	return files{
		"vars/main.yml": "openshift_provision:\n  cluster_resources: [objects.yml]\n", "objects.yml": manifests,
	}
}

// layouts are the two kinds of repository. Each keeps its manifests in a file objects.yml.
var layouts = map[string]struct {
	keys  keys
	files func(manifests string) files
}{
	"path":      {keys{"path": "k8s"}, func(manifests string) files { return files{"k8s/objects.yml": manifests} }},
	"variables": {keys{"config_path": "vars"}, inVariables},
}

// inBothLayouts runs a test for each kind of repository. push commits manifests, and returns the commit.
func inBothLayouts(
	t *testing.T,
	test func(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string),
) {
	t.Parallel()
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			sb, s := parallelSync(t)
			test(t, sb, s, layout.keys, func(manifests string) string { return s.Push(layout.files(manifests)) })
		})
	}
}
