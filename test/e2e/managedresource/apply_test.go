package managedresource_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestResultIsWrittenDepthFirst(t *testing.T) {
	x := newTenant(t)
	x.grantEverywhere("default", "namespaces", "patch", "create")
	mark := harness.Now()
	x.resource("nested", "", `[
  cm('b', { first: '1' }), null, [[cm('a') { metadata+: { namespace: '' } }], []], cm('b', { second: '2' }),
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: '`+x.ns+`', labels: { patched: 'yes' } } },
]`)
	x.awaitReady("nested")
	var order []string
	for _, request := range x.requests(mark).Writes() {
		order = append(order, request.Verb+" "+request.Name+request.Subresource)
	}
	expect(t, "writes", []string{"patch b", "patch a", "patch b", "patch " + x.ns}, order)
	harness.Must(t, x.hasData("b", data{"second": "2"}))
}

func TestBadResultWritesNothing(t *testing.T) {
	x := newTenant(t)
	for i, c := range []struct {
		member  string
		state   v1alpha1.State
		message string
	}{
		{`'text'`, v1alpha1.StateTemplateReturnError, "result[1]: expected an object"},
		{`[{ apiVersion: 'v1' }]`, v1alpha1.StateTemplateReturnError, "result[1][0]: the object has no kind"},
		{`esp.applyOptions(cm('x'), force='yes')`, v1alpha1.StateTemplateReturnError, "force has the wrong type"},
		{
			`esp.markForDelete(cm('x'), gracePeriodSeconds='1')`, v1alpha1.StateTemplateReturnError,
			"gracePeriodSeconds has the wrong type",
		},
		{`esp.applyGroup([], 'Abort')[0]`, v1alpha1.StateTemplateReturnError, "must come first"},
		{
			`[esp.applyGroup([], 'Abort')[0] { spec: { errorPolicy: 'Retry' } }]`, v1alpha1.StateTemplateReturnError,
			"Continue or Abort",
		},
		{`esp.markForDelete(cm('x') { kind: 'Unheard' })`, v1alpha1.StateApplyError, "nothing was written"},
	} {
		name := fmt.Sprint("bad-", i)
		x.resource(name, "", "[cm('innocent'), "+c.member+"]")
		x.awaitState(name, c.state, c.message)
	}
	x.resource("list", "", `{ apiVersion: 'v1', kind: 'List', items: [cm('innocent')] }`)
	x.awaitState("list", v1alpha1.StateApplyError, "a List is not expanded")
	expect(t, "written", []string{}, x.existing("innocent"))
}

func TestFieldManagers(t *testing.T) {
	x := newTenant(t)
	with := `local with(name, manager=null, suffix=null) = esp.applyOptions(cm(name, { k: 'v' }), ` +
		`fieldManager=manager, fieldManagerSuffix=suffix);`
	x.resource("plain", "", with+`[cm('a', { k: 'v' }), with('b', suffix=':x')]`)
	x.resource("named", `applyOptions: {fieldManager: spec}`, with+`[with('c'), with('d', 'own', '-1'), with('e', '')]`)
	x.awaitReady("plain", "named")
	for name, want := range (data{
		"a": "managed-resource:plain", "b": "managed-resource:plain:x", "c": "spec", "d": "own-1",
		"e": "managed-resource:named",
	}) {
		expect(t, "manager of "+name, []string{want}, x.managers(name))
	}

	x.resource("named", `applyOptions: {fieldManager: renamed}`, `cm('c', { other: 'v' })`)
	x.awaitData("c", data{"k": "v", "other": "v"})

	long := strings.Repeat("n", 112)
	x.resource(long, "", `cm('f')`)
	x.awaitState(long, v1alpha1.StateApplyError, "128")
}

func TestForceAndValidation(t *testing.T) {
	x := newTenant(t)
	const forcing, lax = `applyOptions: {force: true}`, `applyOptions: {fieldValidation: Ignore}`
	for i, c := range []struct{ spec, options, failure string }{
		{"", "", `conflict with "by-hand"`},
		{"", ", force=true", ""},
		{forcing, "", ""},
		{forcing, ", force=false", `conflict with "by-hand"`},
	} {
		name := fmt.Sprint("force-", i)
		x.put(name, data{"k": "theirs"})
		x.resource(name, c.spec, fmt.Sprintf(`esp.applyOptions(cm('%s', { k: 'ours' })%s)`, name, c.options))
		if c.failure == "" {
			x.awaitData(name, data{"k": "ours"})
		} else {
			x.awaitState(name, v1alpha1.StateApplyError, c.failure)
		}
	}

	mark := harness.Now()
	x.resource("strict", "", `[cm('a'), esp.applyOptions(cm('b'), fieldValidation='Ignore')]`)
	x.resource("lax", lax, `[cm('c'), esp.applyOptions(cm('d'), fieldValidation='Strict')]`)
	x.awaitReady("strict", "lax")
	sent := data{}
	for _, request := range x.requests(mark).Writes().Where(func(r harness.Request) bool { return len(r.Name) == 1 }) {
		_, rest, _ := strings.Cut(request.URI, "fieldValidation=")
		sent[request.Name], _, _ = strings.Cut(rest, "&")
	}
	expect(t, "fieldValidation", data{"a": "Strict", "b": "Ignore", "c": "Ignore", "d": "Strict"}, sent)
}

func TestDeletion(t *testing.T) {
	x := newTenant(t)
	x.grant("default", "pods", "delete")
	kept, stale, parent := x.put("kept", nil), x.put("stale", nil), x.put("parent", nil)
	child := x.cm("child")
	child.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "parent", UID: parent.UID},
	}
	pod := &corev1.Pod{
		ObjectMeta: x.meta("pod"),
		Spec:       corev1.PodSpec{NodeName: "absent", Containers: []corev1.Container{{Name: "c", Image: "none"}}},
	}
	x.create(child, pod)
	pods, err := x.sb.Client.Watch(t.Context(), &corev1.PodList{}, client.InNamespace(x.ns))
	harness.Must(t, err)
	defer pods.Stop()
	<-pods.ResultChan()

	x.resource("delete", "", fmt.Sprintf(`[
  esp.markForDelete(cm('never-existed')),
  esp.markForDelete(cm('parent'), propagationPolicy='Orphan', preconditionUID='%s'),
  esp.markForDelete({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'pod' } }, gracePeriodSeconds=77),
  esp.markForDelete(cm('kept'), preconditionUID='%[1]s'),
  esp.markForDelete(cm('stale'), preconditionResourceVersion='1'),
]`, parent.UID))
	message := x.awaitState("delete", v1alpha1.StateApplyError, string(kept.UID),
		stale.ResourceVersion).Status.Conditions[0].Message
	expect(t, "failed writes", 2, strings.Count(message, "\n")+1)
	for pod.DeletionTimestamp == nil {
		pod = (<-pods.ResultChan()).Object.(*corev1.Pod)
	}
	expect(t, "grace period", new(int64(77)), pod.DeletionGracePeriodSeconds)
	harness.AwaitGone(t, x.sb, parent)
	expect(t, "survivors", []string{"kept", "stale", "child"}, x.existing("kept", "stale", "child"))
	expect(t, "owners of the orphan", 0, len(harness.Get(t, x.sb, x.cm("child")).OwnerReferences))
}

func TestErrorPolicies(t *testing.T) {
	x := newTenant(t)
	x.resource("groups", "", `local bad(n) = cm('Invalid_' + n);
[
  bad(1), cm('continued'),
  esp.applyGroup([cm('before'), bad(2), cm('aborted')], 'Abort'),
  esp.applyGroup([[bad(3), cm('inherited')], cm('after-nested')], 'Abort'),
  esp.applyGroup([[[bad(4), cm('two-below')]]], 'Abort'),
  esp.applyGroup([esp.applyGroup([bad(5), cm('overridden')], 'Continue')], 'Abort'),
]`)
	x.awaitState("groups", v1alpha1.StateApplyError, "Invalid_1", "Invalid_2", "Invalid_3", "Invalid_4", "Invalid_5")
	expect(t, "written", []string{"continued", "before", "two-below", "overridden"},
		x.existing("continued", "before", "aborted", "inherited", "after-nested", "two-below", "overridden"))
}

// This test is not parallel. The operator handles RBAC changes in batches, and applies every output again if a batch
// has both the creation of this test's service account and another test's deletion of a RoleBinding.
func TestApplyIsSkippedOnlyWhileTheObjectHoldsIt(t *testing.T) {
	x := tenantOf(t, harness.Shared(t, plain))
	x.resource("pin", `{applyOptions: {force: true}, triggers: [{name: out, watchResource: {apiVersion: v1, kind: `+
		`ConfigMap, name: watched}}]}`,
		`[cm('watched', { k: 'v' }), cm('unwatched', { k: 'v' })]`)
	x.awaitReady("pin")
	// Creating the watched output queues a render. While that is queued, the render for the poke would merge into it.
	harness.Eventually(t, "the trigger's render", func() error { return same(true, x.renders("pin", "out") > 0) })
	mark := harness.Now()
	x.poke("pin")
	expect(t, "writes with nothing changed", 0, len(x.requests(mark).Writes()))
	expect(t, "status writes", 0,
		len(x.sb.Operator.Writes(t, mark).On("managedresources").Where(func(r harness.Request) bool {
			return r.Namespace == x.ns
		})))

	x.put("unwatched", data{"k": "edited"})
	x.put("watched", data{"k": "edited"})
	x.awaitData("watched", data{"k": "v"})
	x.awaitData("unwatched", data{"k": "v"})
	x.delete(x.cm("unwatched"))
	x.delete(x.cm("watched"))
	x.awaitData("watched", data{"k": "v"})
	x.awaitData("unwatched", data{"k": "v"})
}

func TestOutputThatCannotBeReadIsAlwaysApplied(t *testing.T) {
	x := newTenant(t)
	x.sb.Account(t, x.ns, "blind")
	x.grant("blind", "configmaps", "create", "patch")
	x.resource("pin", `{serviceAccountRef: {name: blind}, applyOptions: {force: true}}`, `cm('out', { k: 'v' })`)
	x.awaitReady("pin")
	for range 2 {
		x.put("out", data{"k": "edited"})
		x.poke("pin")
		x.awaitData("out", data{"k": "v"})
	}
}
