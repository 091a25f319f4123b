package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

var (
	changesDirectory = regexp.MustCompile(`&& cd (\S+)$`)
	// onlyLooks matches the commands that a reader repeats until the cluster has caught up.
	onlyLooks = regexp.MustCompile(`^daytwo (status|history) ?`)
)

// TestGettingStarted runs the page's commands in a shell. It emulates those of oc, which need not be installed.
func TestGettingStarted(t *testing.T) {
	all := pages(t)
	p := all[slices.IndexFunc(all, func(p page) bool { return p.path == "docs/getting-started.md" })]
	shell := harness.Command{Path: "sh", Dir: t.TempDir(), Env: []string{
		"PATH=" + filepath.Dir(harness.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"DAYTWO=" + harness.Root(),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test",
		"GIT_COMMITTER_EMAIL=test@example.com",
	}}
	var sb *harness.Sandbox
	for _, step := range steps(p) {
		shell.Args = []string{"-c", step.command}
		file, applies := strings.CutPrefix(step.command, "oc apply -f ")
		switch {
		case strings.HasPrefix(step.command, "export KUBECONFIG="):
			sb = harness.Start(t, harness.Options{Operator: true})
			shell.Kubeconfig = sb.Kubeconfig
		case applies:
			shell.Args = []string{"-c", "cat " + file}
			sb.Apply(t, shell.Run(t).Expect(t, 0).Stdout)
		case step.command == "oc wait rolloutpolicy workers --for condition=Ready":
			policy := &v1alpha1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}
			harness.Await(t, sb, policy, "to be ready", func() bool {
				return meta.IsStatusConditionTrue(policy.Status.Conditions, "Ready")
			})
		case onlyLooks.MatchString(step.command):
			harness.Eventually(t, step.command, func() error { return step.matches(shell.Run(t).Stdout) })
		default:
			harness.Must(t, step.matches(shell.Run(t).Expect(t, 0).Stdout))
		}
		if match := changesDirectory.FindStringSubmatch(step.command); match != nil {
			shell.Dir = filepath.Join(shell.Dir, match[1])
		}
	}
	if sb == nil {
		t.Error("the page never gets to the sandbox")
	}
}

// A step is a command of a console block, and the output shown for it, in which "..." stands for any text.
type step struct{ command, shown string }

func steps(p page) []step {
	var all []step
	for _, b := range p.blocks {
		for _, text := range strings.Split("\n"+b.text, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(text, "\n")
			all = append(all, step{command, shown})
		}
	}
	return all
}

// snapshotAge is the one part of a plan that changes with time.
var snapshotAge = regexp.MustCompile(`that is .* old`)

func (s step) matches(printed string) error {
	rest := snapshotAge.ReplaceAllString(printed, "")
	for part := range strings.SplitSeq(snapshotAge.ReplaceAllString(s.shown, ""), "...") {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.Trim(part, "\n")); !found {
			return fmt.Errorf("the page shows:\n%s\nbut %s prints:\n%s", part, s.command, printed)
		}
	}
	return nil
}
