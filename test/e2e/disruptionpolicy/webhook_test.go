package disruptionpolicy_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestTheVerdictComesAsAWarning(t *testing.T) {
	sb := sandbox(t)
	for name, tc := range map[string]struct{ manifest, want string }{
		"a reboot": {
			config("50-a", mco.Worker, "", writes("/etc/a")), "daytwo: worker: 2 nodes reboot, 1 at a time",
		},
		"its own policy": {
			config("50-a", mco.Worker, files(entry("/etc/a", restart)), writes("/etc/a")), "2 nodes restart chronyd",
		},
		"an invalid one":   {config("50-a", mco.Worker, "", writes("relative")), "the change is invalid"},
		"a bad annotation": {config("50-a", unpooled, "{", ""), "is skipped"},
		"a line break": {
			config("50-a", mco.Worker, "", writes(`"/usr/a\nb\e[2J"`)), `/usr/a\nb\x1b[2J cannot be written`,
		},
		"a mirror": {`{apiVersion: config.openshift.io/v1, kind: ImageTagMirrorSet, metadata: {name: a}, spec: ` +
			`{imageTagMirrors: [{source: a.example, mirrors: [b.example]}]}}`,
			"worker: 2 nodes drain"},
	} {
		t.Run(name, func(t *testing.T) {
			// On a busy machine a verdict can come too late, and the request then passes without it.
			harness.Eventually(t, "the warning", func() error {
				if got := strings.Join(sb.Apply(t, tc.manifest, harness.DryRun()).Warnings,
					"\n"); !strings.Contains(got, tc.want) {
					return fmt.Errorf("%q is not in %q", tc.want, got)
				}
				return nil
			})
		})
	}
}

func TestOnlyANewPolicyIsHeldUpWhileTheOperatorIsDown(t *testing.T) {
	sb := sandbox(t)
	composed, fresh :=
		files(entry("/etc/composed", none)), config("50-a", mco.Worker, files(entry("/etc/a", none)), writes("/etc/a"))
	sb.Apply(t, config("50-composed", unpooled, composed, ""))
	awaitPolicy(t, sb, "/etc/composed[None]")
	hooks := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "daytwo-disruptionpolicy"},
	}
	harness.Await(t, sb, hooks, "to have the fail-closed webhook, and be reloaded", func() bool {
		return len(hooks.Webhooks) == 2 && harness.Reloaded(hooks)
	})
	file := filepath.Join(harness.WriteFiles(t, map[string]string{"a.yaml": fresh}), "a.yaml")
	sb.Run(t, "plan", file, "--fail-on", "reboot").Expect(t, 0)

	sb.Operator.Stop(t)
	expectText(t, sb.Run(t, "plan", file).Stdout, "2 nodes reboot", "no fresh Lease")
	for _, held := range []string{fresh, config("50-composed", unpooled, files(entry("/etc/composed", drain)), "")} {
		if _, err := sb.TryApply(t, held, harness.DryRun()); err == nil ||
			!strings.Contains(err.Error(), "policy-annotation-needs-the-operator") {
			t.Errorf("got %v for:\n%s", err, held)
		}
	}
	for _, free := range []string{
		config("50-a", mco.Worker, "", writes("/etc/a")),
		config("50-composed", unpooled, composed, writes("/etc/composed")),
	} {
		if got := sb.Apply(t, free, harness.DryRun()).Warnings; len(got) > 0 {
			t.Errorf("got the warnings %q", got)
		}
	}
	deleteConfigs(t, sb, "50-composed")

	sb.Operator.Start(t)
	awaitIdle(t, sb)
	sb.Apply(t, fresh, harness.DryRun())
}
