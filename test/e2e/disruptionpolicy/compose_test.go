package disruptionpolicy_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	opv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestEachChangeIsOneWrite(t *testing.T) {
	sb := sandbox(t)
	start := harness.Now()
	// Neither a config without entries nor a restart is a reason to write.
	sb.Apply(t, config("10-plain", unpooled, "", ""))
	setBase(t, sb, files(entry("/b", drain)))
	awaitPolicy(t, sb, "/b[Drain]")
	awaitState(t, sb, v1alpha1.PolicyComposed)
	sb.Operator.Restart(t)
	sb.Apply(t,
		config("20-both", unpooled,
			`{"files":[`+entry("/b", restart)+`,`+entry("/a", none)+`],"sshkey":{"actions":[`+drain+`]}}`, ""))
	awaitPolicy(t, sb, "/a[None] /b[Drain Restart:chronyd.service] sshkey[Drain]")
	harness.Eventually(t, "two writes in the audit log", func() error {
		// A write from a cache that lags is refused, and changes nothing.
		taken := func(r harness.Request) bool { return r.Code != http.StatusConflict }
		if got := sb.Operator.Writes(t, start).On("machineconfigurations").Where(taken); len(got) != 2 {
			return fmt.Errorf("it has:\n%s", got)
		}
		return nil
	})
	live := harness.Get(t, sb, &opv1.MachineConfiguration{ObjectMeta: cluster})
	if first := live.Spec.NodeDisruptionPolicy.Files[0].Path; first != "/a" {
		t.Errorf("the list starts with %s, and is not sorted", first)
	}
	// The operator sets the metric after it has written the policy.
	harness.Eventually(t, "the state's metric", func() error {
		if value, _ := sb.Operator.Metrics(t).Sum("daytwo_disruption_policy_state", "state=Composed"); value != 1 {
			return fmt.Errorf("it is %v", value)
		}
		return nil
	})

	deleteConfigs(t, sb, "10-plain", "20-both")
	setBase(t, sb, "null")
	awaitIdle(t, sb)
	if record, ok := harness.Get(t, sb,
		&opv1.MachineConfiguration{ObjectMeta: cluster}).Annotations[disruptionpolicy.RecordAnnotation]; ok {
		t.Errorf("the record is left behind: %s", record)
	}
}

func TestABadAnnotationStopsOnlyItself(t *testing.T) {
	sb := sandbox(t)
	sb.Apply(t, config("10-bad", unpooled, `{"files": [`, "")+config("20-good", unpooled, files(entry("/a", none)), ""))
	awaitPolicy(t, sb, "/a[None]")
	awaitEvent(t, sb, "10-bad", disruptionpolicy.InvalidAnnotation)
	awaitStatus(t, sb, "the problem", func(s v1alpha1.NodeDisruptionPolicyStatus) bool { return len(s.Problems) == 1 })
	expectText(t, sb.Run(t, "status").Stdout, "10-bad", "is skipped", "fix the annotation")

	deleteConfigs(t, sb, "10-bad", "20-good")
	awaitIdle(t, sb)
}

func TestOverTheLimitTheLastGoodPolicyStays(t *testing.T) {
	sb := sandbox(t)
	sb.Apply(t, config("10-good", unpooled, files(entry("/a", none)), ""))
	awaitPolicy(t, sb, "/a[None]")
	var many []string
	for i := range 50 {
		many = append(many, entry(fmt.Sprint("/many/", i), none))
	}
	sb.Apply(t, config("20-many", unpooled, files(many...), ""))
	expectText(t, awaitState(t, sb, v1alpha1.PolicyOverLimit).Message, "51 files")
	awaitPolicy(t, sb, "/a[None]")

	deleteConfigs(t, sb, "20-many", "10-good")
	awaitIdle(t, sb)
}

func TestEntriesOfOthersStay(t *testing.T) {
	sb := sandbox(t)
	sb.Apply(t, policyOf(files(entry("/a", drain), entry("/theirs", none))), harness.FieldManager("gitops"))
	sb.Apply(t, config("10-ours", unpooled, files(entry("/a", none), entry("/ours", none)), ""))
	awaitPolicy(t, sb, "/a[Drain] /ours[None] /theirs[None]")
	awaitEvent(t, sb, "10-ours", disruptionpolicy.OwnedByOther)

	// A merge patch replaces the whole list, the operator's entry included.
	sb.Patch(t, &opv1.MachineConfiguration{ObjectMeta: cluster},
		`{"spec":{"nodeDisruptionPolicy":`+files(entry("/theirs", none))+`}}`)
	awaitPolicy(t, sb, "/a[None] /ours[None] /theirs[None]")

	deleteConfigs(t, sb, "10-ours")
	awaitPolicy(t, sb, "/theirs[None]")
	sb.Apply(t, "{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}}",
		harness.FieldManager("gitops"))
	awaitIdle(t, sb)
}

func TestTakingOverFromEspejote(t *testing.T) {
	const policy = "/annotated[None] /etc/chrony.conf[Restart:chronyd.service]"
	sb := sandbox(t)
	start := harness.Now()
	sb.Apply(t,
		policyOf(`{"files":[`+entry("/annotated", none)+`,`+entry("/etc/chrony.conf", restart)+
			`],"units":[],"sshkey":{"actions":[]}}`),
		harness.FieldManager(disruptionpolicy.PredecessorManager))
	sb.Apply(t, config("10-annotated", unpooled, files(entry("/annotated", none)), ""))
	status := awaitStatus(t, sb, "a base without the annotation's entry", func(
		s v1alpha1.NodeDisruptionPolicyStatus,
	) bool {
		return s.State == v1alpha1.PolicyStandingBy && !regexp.MustCompile("/annotated").MatchString(s.Equivalent)
	})
	expectText(t, sb.Run(t, "status").Stdout, "StandingBy", "kind: OperatorConfig", "path: /etc/chrony.conf")
	if got := sb.Operator.Writes(t, start).On("machineconfigurations"); len(got) > 0 {
		t.Errorf("it wrote while standing by:\n%s", got)
	}

	// The printed steps leave the cluster with the same policy at every moment.
	stop := harness.Invariant(t, sb, "the policy stays", &opv1.MachineConfigurationList{},
		func(list *opv1.MachineConfigurationList) error {
			if got := show(&list.Items[0]); got != policy {
				return fmt.Errorf("it is %q", got)
			}
			return nil
		})
	sb.Apply(t, status.Equivalent)
	patch := regexp.MustCompile(`-p '(.*)'`).FindStringSubmatch(status.Remedy)[1]
	harness.Must(t, sb.Client.Patch(t.Context(), &opv1.MachineConfiguration{ObjectMeta: cluster},
		client.RawPatch(types.JSONPatchType, []byte(patch))))
	awaitState(t, sb, v1alpha1.PolicyComposed)
	stop()

	deleteConfigs(t, sb, "10-annotated")
	setBase(t, sb, "null")
	awaitIdle(t, sb)
}

func TestBaseEntriesFollowTheRulesOfTheAPI(t *testing.T) {
	sb := sandbox(t)
	example := harness.ReadFile(t, harness.Root()+"/examples/disruption-policy/operatorconfig.yaml")
	sb.Apply(t, example, harness.DryRun())
	_, err := sb.TryApply(t, "{apiVersion: daytwo.dev/v1alpha1, kind: OperatorConfig, metadata: {name: cluster}, "+
		"spec: {nodeDisruptionPolicy: "+
		files(entry("/a", none, drain))+"}}")
	expectText(t, fmt.Sprint(err), "None action can only be specified standalone")
}
