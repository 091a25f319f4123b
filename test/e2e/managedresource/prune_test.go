package managedresource_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// perInput returns one output for each input, and reads nothing but its trigger.
const perInput = `local d = esp.triggerData();
if d != null && d.resource != null then cm('out-' + d.resource.metadata.name, std.parseJson(d.resource.data.json))`

func (x *tenant) pruningManifest(name, spec, template string) string {
	x.Helper()
	const annotated = "metadata:\n  annotations: {daytwo.dev/prune: \"true\"}\n"
	return strings.Replace(x.manifest(name, spec, template), "metadata:\n", annotated, 1)
}

// pruning creates or edits a ManagedResource that prunes.
func (x *tenant) pruning(name, spec, template string) {
	x.Helper()
	x.apply(x.pruningManifest(name, spec, template))
}

func (x *tenant) consent(obj client.Object, answer string) {
	x.Helper()
	x.sb.Patch(x, obj, `{metadata: {annotations: {daytwo.dev/prune: "`+answer+`"}}}`)
}

// awaitOutputs waits for the status to list these names, with a + for those that the resource created.
func (x *tenant) awaitOutputs(name string, want ...string) {
	x.Helper()
	harness.Eventually(x, "the outputs of "+name, func() error {
		var got []string
		for _, output := range harness.Get(x, x.sb, x.mr(name)).Status.Outputs {
			got = append(got, map[bool]string{true: "+"}[output.Created]+output.Name)
		}
		return same(want, got)
	})
}

func (x *tenant) awaitPruning(name, reason string, phrases ...string) {
	x.Helper()
	expect(x, "reason", reason, x.awaitState(name, v1alpha1.StateApplyError, phrases...).Status.Conditions[0].Reason)
}

// awaitSweep returns once a resource has had time to prune. It waits until a second resource has pruned an output that
// was dropped later, and then until the first has finished a reconcile.
func (x *tenant) awaitSweep(name string) {
	x.Helper()
	on := x.put("switch", nil)
	x.pruning("sentinel", pins("switch"), `[cm('always')] + [cm('lamp') for o in esp.context().it]`)
	x.awaitReady("sentinel")
	x.delete(on)
	harness.AwaitGone(x, x.sb, x.cm("lamp"))
	// A render is counted before its reconcile ends, so only the second poke shows that the first reconcile is over.
	x.poke(name)
	x.poke(name)
}

func (x *tenant) awaitCount(prefix string, want int) {
	x.Helper()
	harness.Eventually(x, "the ConfigMaps "+prefix, func() error {
		all := harness.List(x, x.sb, &corev1.ConfigMapList{}, client.InNamespace(x.ns)).Items
		return same(want,
			len(slices.DeleteFunc(all, func(cm corev1.ConfigMap) bool { return !strings.HasPrefix(cm.Name, prefix) })))
	})
}

func TestOutputsAreListedAndStayByDefault(t *testing.T) {
	x := newTenant(t)
	x.put("theirs", nil)
	x.resource("lists", "", `[cm('a'), cm('b'), cm('c'), cm('theirs', { k: 'v' })]`)
	x.awaitOutputs("lists", "+a", "+b", "+c", "theirs")

	x.delete(x.cm("b"))
	x.resource("lists", "", `[esp.markForDelete(cm('c'))]`)
	x.awaitOutputs("lists", "+a", "theirs")
	expect(t, "finalizers", 0, len(harness.Get(t, x.sb, x.mr("lists")).Finalizers))

	x.resource("many", "", `[cm('many-%03d' % i) for i in std.range(1, 110)]`)
	status := x.awaitState("many", v1alpha1.StateReady).Status
	expect(t, "counted and listed", [2]int{110, 100}, [2]int{status.OutputCount, len(status.Outputs)})

	// The inventory records what the resource created, even from before pruning was turned on.
	x.consent(x.mr("lists"), "true")
	x.resource("lists", "", `cm('d')`)
	x.awaitOutputs("lists", "+d", "theirs")
	x.awaitPruning("lists", v1alpha1.ReasonPruneHeld,
		"ConfigMap "+x.ns+"/theirs would be deleted, and is not known to have been created")
	x.consent(x.cm("theirs"), "false")
	x.awaitReady("lists")
	expect(t, "what exists", []string{"d", "theirs"}, x.existing("a", "d", "theirs"))
}

func TestPruneDeletesItsObjectsAndOnlyItsFieldsOfOthers(t *testing.T) {
	x := newTenant(t)
	x.put("theirs", data{"own": "1"})
	x.put("empty", nil)
	const always = `cm('kept', { k: 'v' }), cm('theirs', { added: '1' }), `
	x.pruning("prunes", "", `[`+always+`cm('dropped'), cm('empty', { k: 'v' }),
  cm('shared', { a: '1' }), cm('replaced', { k: 'v' }),
  esp.applyOptions(cm('kept', { extra: '1' }), fieldManagerSuffix=':extra')]`)
	x.awaitOutputs("prunes", "+dropped", "empty", "+kept", "+replaced", "+shared", "theirs")
	x.awaitReady("prunes")
	harness.Must(t, x.hasData("kept", data{"k": "v", "extra": "1"}))
	x.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {b: "2"}}`,
		harness.FieldManager("another"))
	x.delete(x.cm("replaced"))
	x.put("replaced", data{"k": "by hand"})

	edited := file(t, x.pruningManifest("prunes", "", `[`+always+`]`))
	expectText(t, x.sb.Run(t, "render", edited, "--diff").Expect(t, 0).Stdout,
		x.ns+"/dropped is pruned: it is deleted",
		x.ns+"/empty is pruned: it loses the fields of managed-resource:prunes")
	x.apply(harness.ReadFile(t, edited))
	x.awaitReady("prunes")
	expect(t, "what exists", []string{"kept"}, x.existing("kept", "dropped"))
	for name, want := range map[string]data{
		"kept": {"k": "v"}, "empty": nil, "shared": {"b": "2"}, "replaced": {"k": "by hand"},
	} {
		harness.Must(t, x.hasData(name, want))
	}
	x.awaitOutputs("prunes", "+kept", "theirs")

	x.delete(x.mr("prunes"))
	harness.AwaitGone(t, x.sb, x.mr("prunes"))
	expect(t, "what exists", []string{}, x.existing("kept"))
	harness.Must(t, x.hasData("theirs", data{"own": "1"}))
}

func TestOneRenderSaysNothingOfAnothersOutputs(t *testing.T) {
	x := newTenant(t)
	x.put("a", data{"json": "{}"}, input)
	x.put("b", data{"json": "{}"}, input)
	x.pruning("parts", strings.Replace(watching(""), "triggers: [", "triggers: [{name: daily, interval: 24h}, ", 1),
		`if esp.triggerName() == null then cm('general') else if esp.triggerName() == 'daily' then `+
			`cm('daily') else `+perInput)
	x.awaitOutputs("parts", "+general", "+out-a", "+out-b")

	x.put("b", data{"json": "{"}, input)
	x.awaitState("parts", v1alpha1.StateTemplateError, "ConfigMap "+x.ns+"/b")
	x.delete(x.cm("a"))
	harness.Eventually(t, "the deletion to arrive", func() error {
		return same(1, x.metric("espejote_cached_objects", "parts", "type=trigger"))
	})
	x.awaitSweep("parts")
	expect(t, "what exists", []string{"general", "out-a", "out-b"}, x.existing("general", "out-a", "out-b"))

	x.put("b", data{"json": "{}"}, input)
	x.awaitOutputs("parts", "+daily", "+general", "+out-b")
	expect(t, "what exists", []string{"general", "out-b"}, x.existing("general", "out-a", "out-b"))
}

func TestWhatAnotherRenderWouldReturnStays(t *testing.T) {
	x := newTenant(t)
	x.put("a", nil, input)
	x.put("b", nil, input)
	// Deleting a makes b the first input, but triggers no render for b.
	x.pruning("first", watching(""), `local d = esp.triggerData(), all = esp.context().inputs;
if d != null && all != [] && d.resourceEvent.name == all[0].metadata.name
then [cm('shared'), cm('for-' + d.resourceEvent.name)]`)
	x.awaitOutputs("first", "+for-a", "+shared")
	uid := harness.Get(t, x.sb, x.cm("shared")).UID
	x.delete(x.cm("a"))
	x.awaitOutputs("first", "+for-b", "+shared")
	expect(t, "the shared output", uid, harness.Get(t, x.sb, x.cm("shared")).UID)

	x.delete(x.cm("b"))
	x.awaitOutputs("first")
	expect(t, "what exists once the last input is gone", []string{}, x.existing("for-a", "for-b", "shared"))
}

func TestAnEditThatRendersNothingPrunesNothing(t *testing.T) {
	x := newTenant(t)
	x.put("a", nil, input)
	const copies = `[cm('out-' + o.metadata.name) for o in esp.context().inputs]`
	x.pruning("copies", watching(""), copies)
	x.awaitReady("copies")
	x.pruning("copies", strings.Replace(watching(""), "role: input", "role: imput", 1), copies)
	x.awaitPruning("copies", v1alpha1.ReasonPruneHeld,
		"out-a would go with all the rest, as nothing at all is rendered")
	x.awaitEvent("copies", "ApplyError", "PruneHeld")
	expectText(t, x.sb.Run(t, "status", "-n", x.ns).Stdout, "PruneHeld", "daytwo.dev/prune=true", "out-a", "since")

	x.pruning("copies", watching(""), copies)
	x.awaitReady("copies")
	x.awaitOutputs("copies", "+out-a")
}

func TestNoNodeIsPrunedWithoutConsent(t *testing.T) {
	x := newTenant(t)
	x.grantEverywhere("default", "nodes", everything...)
	made, theirs := &corev1.Node{}, &corev1.Node{}
	made.Name, theirs.Name = x.ns+"-made", x.ns+"-theirs"
	x.create(theirs)
	x.pruning("nodes", "", fmt.Sprintf(`[cm('plain')] +
  [{ apiVersion: 'v1', kind: 'Node', metadata: { name: name, labels: { pool: 'a' } } }
  for name in ['%s', '%s']]`, made.Name, theirs.Name))
	x.awaitReady("nodes")

	x.delete(x.mr("nodes"))
	x.awaitPruning("nodes", v1alpha1.ReasonPruneHeld,
		made.Name+" would be deleted, which can affect nodes", theirs.Name+" would lose this resource's fields")
	expect(t, "what exists", []string{}, x.existing("plain"))
	expect(t, "labels", [2]string{"a", "a"}, [2]string{
		harness.Get(t, x.sb, made).Labels["pool"], harness.Get(t, x.sb, theirs).Labels["pool"],
	})

	x.consent(made, "true")
	x.consent(theirs, "true")
	harness.AwaitGone(t, x.sb, x.mr("nodes"))
	harness.AwaitGone(t, x.sb, made)
	left := harness.Get(t, x.sb, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: theirs.Name}})
	expect(t, "labels of the node that it did not create", 0, len(left.Labels))
}

func TestAPolicyFromEspejoteIsNotLeftToDenyAll(t *testing.T) {
	x := newTenant(t)
	x.grant("default", "networkpolicies.networking.k8s.io", everything...)
	const text = `{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
  "metadata": {"name": "open"}, "spec": {"ingress": [{}]}}`
	x.apply(text, harness.FieldManager("managed-resource:policy"))
	x.pruning("policy", "", text)
	x.awaitReady("policy")
	x.pruning("policy", "", `cm('other')`)
	x.awaitPruning("policy", v1alpha1.ReasonPruneHeld, "is not known to have been created")
	policy := harness.Get(t, x.sb, &networkingv1.NetworkPolicy{ObjectMeta: x.meta("open")})
	expect(t, "rules", 1, len(policy.Spec.Ingress))
	x.consent(policy, "true")
	harness.AwaitGone(t, x.sb, policy)
}

func TestPruningNamesThePermissionThatItLacks(t *testing.T) {
	x := newTenant(t)
	x.sb.Account(t, x.ns, "limited")
	x.grant("limited", "configmaps", "create", "patch")
	const account = "serviceAccountRef: {name: limited}"
	x.pruning("limited", account, `[cm('a'), cm('b')]`)
	x.awaitState("limited", v1alpha1.StateApplyError, "a resource that prunes needs get on its outputs")
	x.grant("limited", "configmaps", "get")
	x.awaitReady("limited")
	x.pruning("limited", account, `cm('a')`)
	x.awaitPruning("limited", v1alpha1.ReasonPruneFailed, "ConfigMap "+x.ns+"/b", "cannot delete")
	x.grant("limited", "configmaps", "delete")
	x.awaitReady("limited")
	expect(t, "what exists", []string{"a"}, x.existing("a", "b"))
}

func TestADeletionThatCannotPruneEnds(t *testing.T) {
	x := newTenant(t)
	x.sb.Account(t, x.ns, "doomed")
	x.grant("doomed", "configmaps", everything...)
	x.pruning("no-account", "serviceAccountRef: {name: doomed}", `cm('a')`)
	x.pruning("opted-out", "", `cm('b')`)
	x.pruning("old-name", "applyOptions: {fieldManager: same}", `cm('c', { k: 'v' })`)
	x.awaitReady("no-account", "opted-out", "old-name")
	x.resource("new-name", "applyOptions: {fieldManager: same}", `cm('c', { k: 'v' })`)
	x.awaitReady("new-name")
	x.delete(&corev1.ServiceAccount{ObjectMeta: x.meta("doomed")})
	x.consent(x.mr("opted-out"), "false")
	for _, name := range []string{"no-account", "opted-out", "old-name"} {
		x.delete(x.mr(name))
		harness.AwaitGone(t, x.sb, x.mr(name))
	}
	x.awaitEvent("no-account", "ServiceAccountError", "Deleted without pruning 1 output")

	leaving := tenantOf(t, x.sb)
	leaving.grantEverywhere("default", "configmaps", everything...)
	leaving.pruning("leaving", "", `cm('d') { metadata+: { namespace: '`+x.ns+`' } }`)
	leaving.awaitReady("leaving")
	x.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: leaving.ns}})
	harness.AwaitGone(t, x.sb, leaving.mr("leaving"))
	expect(t, "what exists", []string{"a", "b", "c", "d"}, x.existing("a", "b", "c", "d"))
}

func TestWhatAnotherResourceRendersStays(t *testing.T) {
	x := newTenant(t)
	const both = `[o { data:: {} } for o in [cm('bare'), cm('labelled') { metadata+: { labels: { a: 'b' } } }]]`
	for _, name := range []string{"old-name", "new-name"} {
		x.pruning(name, "", both)
		x.awaitReady(name)
	}
	x.delete(x.mr("old-name"))
	x.awaitPruning("old-name", v1alpha1.ReasonPruneHeld, "Pruning 1 output",
		"bare would be deleted, and is also an output of ManagedResource "+x.ns+"/new-name")

	moved := tenantOf(t, x.sb)
	moved.grantEverywhere("default", "configmaps", everything...)
	for _, home := range []*tenant{x, moved} {
		home.pruning("moves", "", `cm('moved', { k: 'v' }) { metadata+: { namespace: '`+x.ns+`' } }`)
		home.awaitReady("moves")
	}
	x.delete(x.mr("moves"))
	x.awaitPruning("moves", v1alpha1.ReasonPruneHeld, "same field manager by ManagedResource "+moved.ns+"/moves")
	for _, name := range []string{"old-name", "moves"} {
		x.consent(x.mr(name), "false")
		harness.AwaitGone(t, x.sb, x.mr(name))
	}
	expect(t, "what exists", []string{"bare", "labelled", "moved"}, x.existing("bare", "labelled", "moved"))
}

func TestADeletionThatOrphansPrunesNothing(t *testing.T) {
	x := newTenant(t)
	mr := x.mr("orphans")
	x.pruning(mr.Name, "", `cm('a')`)
	x.awaitReady(mr.Name)
	harness.Must(t, x.sb.Client.Delete(t.Context(), mr, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	harness.Eventually(t, "the finalizer", func() error {
		now := &v1alpha1.ManagedResource{}
		err := client.IgnoreNotFound(x.sb.Client.Get(t.Context(), client.ObjectKeyFromObject(mr), now))
		return errors.Join(err, same(false, slices.Contains(now.Finalizers, v1alpha1.PruneFinalizer)))
	})
	expect(t, "what exists", []string{"a"}, x.existing("a"))
}

func TestAnUninstallPrunesNothing(t *testing.T) {
	t.Parallel()
	options := plain
	options.AllowForbidden = true
	x := tenantOf(t, harness.Start(t, options))
	x.grantEverywhere("default", "nodes", everything...)
	x.pruning("node", "", `[cm('plain'),
  { apiVersion: 'v1', kind: 'Node', metadata: { name: 'a', annotations: { 'daytwo.dev/prune': 'true' } } }]`)
	x.awaitReady("node")
	definition := &apiextensionsv1.CustomResourceDefinition{}
	definition.Name = "managedresources.espejote.io"
	x.delete(definition)
	harness.AwaitGone(t, x.sb, definition)
	harness.Get(t, x.sb, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	expect(t, "what exists", []string{"plain"}, x.existing("plain"))
}

// crashDuringDeletions makes 90 inputs, and deletes a few before a kill and the rest while the operator is down.
func crashDuringDeletions(x *tenant, create func()) {
	for i := range 90 {
		x.put(fmt.Sprint("in-", i), data{"json": "{}"}, input)
	}
	mark := harness.Now()
	create()
	x.awaitCount("out-", 90)
	writes := len(x.sb.Operator.Writes(x, mark).On("managedresources"))
	x.Logf("%d writes to record 90 outputs", writes)
	expect(x, "outputs are recorded in batches", true, writes < 45)
	for i := range 90 {
		if x.delete(x.cm(fmt.Sprint("in-", i))); i == 12 {
			x.sb.Operator.Kill(x)
			x.sb.Operator.Stop(x)
		}
	}
	x.put("in-new", data{"json": "{}"}, input)
	x.sb.Operator.Start(x)
	x.awaitOutputs("each", "+out-in-new")
	x.awaitCount("out-", 1)
	x.awaitReady("each")
}

func deletionsOutlastACrash(x *tenant) {
	template := perInput + ` else if d != null then esp.markForDelete(cm('out-' + d.resourceEvent.name))`
	crashDuringDeletions(x, func() { x.resource("each", watching(""), template) })

	// A deletion that a template fails on is rendered again once the template is fixed, even across a restart.
	x.put("careless", data{"json": "{}"}, input)
	x.resource("each", watching(""),
		`local d = esp.triggerData(); if d != null then cm('out-' + d.resource.metadata.name)`)
	x.awaitOutputs("each", "+out-careless", "+out-in-new")
	x.awaitReady("each")
	x.sb.Operator.Stop(x)
	x.delete(x.cm("careless"))
	x.sb.Operator.Start(x)
	x.awaitState("each", v1alpha1.StateTemplateError, "ConfigMap "+x.ns+"/careless", "must handle")
	x.resource("each", watching(""), template)
	x.awaitOutputs("each", "+out-in-new")

	// An object that no longer matches an edited selector does not count as deleted.
	x.resource("each", strings.Replace(watching(""), "role: input", "role: other", 1), template)
	x.awaitReady("each")
	x.awaitCount("out-", 1)
}

func pruningOutlastsACrash(x *tenant) {
	crashDuringDeletions(x, func() { x.pruning("each", watching(""), perInput) })

	x.sb.Operator.Stop(x)
	mark := harness.Now()
	x.sb.Operator.Start(x)
	harness.Eventually(x, "the replay", func() error { return same(1, x.renders("each", "inputs")) })
	x.awaitSweep("each")
	expect(x, "what exists", []string{"out-in-new"}, x.existing("out-in-new"))
	writes := x.sb.Operator.Writes(x, mark).On("managedresources")
	writes = writes.Where(func(r harness.Request) bool { return r.Name == "each" })
	expect(x, "writes to the resource after a start", 0, len(writes))
}
