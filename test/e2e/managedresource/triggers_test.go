package managedresource_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// mirror writes, for each trigger and object, what the template was told.
const mirror = `local d = esp.triggerData();
if d == null then cm('seen-' + std.toString(esp.triggerName()))
else cm('seen-%s-%s' % [std.strReplace(esp.triggerName(), '/', '-'), d.resourceEvent.name], {
  event: '%(apiVersion)s %(kind)s [%(namespace)s]' % d.resourceEvent,
  value: if d.resource == null then 'gone' else std.get(d.resource, 'data', { v: d.resource.kind }).v,
})`

func TestTemplateSeesEveryTriggerAndObject(t *testing.T) {
	x := newTenant(t)
	x.grantEverywhere("default", "namespaces", "list", "watch")
	seen := func(value string) data { return data{"event": "v1 ConfigMap [" + x.ns + "]", "value": value} }
	for i := range 20 {
		x.put(fmt.Sprint("old-", i), data{"v": "old"}, input)
	}
	x.resource("mirror", `
context: [{name: inputs, resource: &inputs {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {role: input}}, ignoreNames: [ignored]}}]
triggers:
- {name: a, watchContextResource: {name: inputs}, watchResource: {apiVersion: v1, kind: Secret}}
- {name: b/c, watchResource: *inputs}
- {name: cluster, watchResource: {apiVersion: v1, kind: Namespace, name: default}}
`, mirror)
	x.awaitReady("mirror")
	for i := range 20 {
		harness.Must(t, x.hasData(fmt.Sprint("seen-a-old-", i), seen("old")))
		harness.Must(t, x.hasData(fmt.Sprint("seen-b-c-old-", i), seen("old")))
	}
	harness.Must(t, x.hasData("seen-null", nil))
	harness.Must(t, x.hasData("seen-cluster-default", data{"event": "v1 Namespace []", "value": "Namespace"}))
	expect(t, "renders", [3]float64{1, 20, 20}, [3]float64{
		x.renders("mirror", ""), x.renders("mirror", "a"), x.renders("mirror", "b/c"),
	})

	x.put("ignored", data{"v": "1"}, input)
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { x.put("new", data{"v": "added"}, input) }, "added"},
		{func() { x.put("new", data{"v": "changed"}, input) }, "changed"},
		{func() { x.put("new", data{"v": "left"}) }, "gone"},
		{func() { x.put("new", data{"v": "entered"}, input) }, "entered"},
		{func() { x.delete(x.cm("new")) }, "gone"},
	} {
		step.do()
		x.awaitData("seen-a-new", seen(step.want))
		x.awaitData("seen-b-c-new", seen(step.want))
	}
	expect(t, "renders for an ignored name", []string{}, x.existing("seen-a-ignored"))
}

func TestOnlyAnEditOfTheWatchesReplaysTheObjects(t *testing.T) {
	x := newTenant(t)
	x.put("a", data{"v": "1"}, input)
	x.resource("mirror", watching(""), mirror)
	x.awaitReady("mirror")

	x.resource("mirror", watching(""), mirror+"\n// edited")
	x.awaitReady("mirror")
	x.poke("mirror")
	expect(t, "renders", [2]float64{3, 1}, [2]float64{x.renders("mirror", ""), x.renders("mirror", "inputs")})

	x.sb.PatchStatus(t, x.mr("mirror"), `{status: {status: Tampered}}`)
	x.awaitReady("mirror")
	expect(t, "general renders after a foreign status", 4, x.renders("mirror", ""))

	x.resource("mirror", strings.Replace(watching(""), "triggers: [", "triggers: [{name: hourly, interval: 1h}, ", 1),
		mirror)
	x.awaitReady("mirror")
	expect(t, "renders of the object", 2, x.renders("mirror", "inputs"))
	expect(t, "ticks before the first interval has passed", 0, x.renders("mirror", "hourly"))
}

func TestIntervalRepairsDrift(t *testing.T) {
	x := newTenant(t)
	x.resource("ticker", `{applyOptions: {force: true}, triggers: [{name: tick, interval: 200ms, `+
		`watchContextResource: {name: unused}}]}`,
		`if esp.triggerName() == 'tick' then cm('out', { data: std.toString(esp.triggerData()) })`)
	x.awaitData("out", data{"data": "null"})
	x.put("out", data{"data": "edited"})
	x.awaitData("out", data{"data": "null"})
	x.delete(x.mr("ticker"))
}

func TestContextAndOutputsAloneCauseNoRender(t *testing.T) {
	x := newTenant(t)
	x.put("source", data{"v": "1"})
	x.resource("copy", `
applyOptions: {force: true}
context: [{name: source, resource: {apiVersion: v1, kind: ConfigMap, name: source}}]
triggers: [{name: sentinel, watchResource: {apiVersion: v1, kind: ConfigMap, name: sentinel}}]`,
		`cm(if esp.triggerData() == null then 'out' else 'seen', esp.context().source[0].data)`)
	x.awaitReady("copy")
	x.put("out", data{"v": "edited"})
	x.put("source", data{"v": "2"})
	// Renders run in order. If the change of context caused a render, it would come before the first that the sentinel
	// triggers.
	round := 0
	harness.Eventually(t, "a render that sees the new context", func() error {
		round++
		x.put("sentinel", data{"round": fmt.Sprint(round)})
		return x.hasData("seen", data{"v": "2"})
	})
	expect(t, "general renders", 1, x.renders("copy", ""))
	harness.Must(t, x.hasData("out", data{"v": "edited"}))
	x.poke("copy")
	x.awaitData("out", data{"v": "2"})
}

func TestRendersThatIgnoreTheirTriggerMerge(t *testing.T) {
	x := newTenant(t)
	for i := range 30 {
		x.put(fmt.Sprint("in-", i), nil, input)
	}
	mark := harness.Now()
	x.resource("blind", watching(""), `cm('blind', { count: '' + std.length(esp.context().inputs) })`)
	x.resource("by-name", watching(""), `cm('by-' + esp.triggerName())`)
	x.awaitReady("blind", "by-name")
	expect(t, "renders without a look", 1, x.metric("espejote_reconciles_total", "blind"))
	expect(t, "renders that read the name", 2, x.metric("espejote_reconciles_total", "by-name"))
	expect(t, "outputs", 3, len(x.existing("blind", "by-null", "by-inputs")))
	expect(t, "lists for two resources of one account", 1, len(x.requests(mark).Where(verb("list"))))
}

func TestFailedRenderIsRetried(t *testing.T) {
	x := newTenant(t)
	x.grantEverywhere("default", "configmaps", "patch", "create")
	x.resource("early", "", `cm('out') { metadata+: { namespace: '`+x.ns+`-late' } }`)
	x.awaitState("early", v1alpha1.StateApplyError, "not found")
	late := &corev1.Namespace{}
	late.Name = x.ns + "-late"
	x.create(late)
	x.awaitReady("early")
}

func TestTakingAPatchBack(t *testing.T) {
	x := newTenant(t)
	x.put("shop", data{"own": "data"})
	annotate := func(annotations string) {
		x.resource("patch", `triggers: [{name: shop, watchResource: {apiVersion: v1, kind: ConfigMap, name: shop}}]`,
			`{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'shop', annotations: `+annotations+` } }`)
		x.awaitReady("patch")
	}
	annotate(`{ team: 'red', tier: 'gold' }`)
	annotate(`{ team: 'red' }`)
	x.delete(x.mr("patch"))
	expect(t, "the resource is gone at once", true, x.sb.Client.Delete(t.Context(), x.mr("patch")) != nil)

	shop := harness.Get(t, x.sb, x.cm("shop"))
	expect(t, "what stays", [2]data{{"team": "red"}, {"own": "data"}}, [2]data{shop.Annotations, shop.Data})
	expect(t, "marks of ownership", 0, len(shop.Labels)+len(shop.OwnerReferences)+len(shop.Finalizers))
	harness.Eventually(t, "its metrics to go", func() error {
		return same(0, x.metric("espejote_reconciles_total", "patch"))
	})
	x.resource("sentinel", pins("shop"), `cm('seen', esp.context().it[0].data)`)
	x.awaitReady("sentinel")
	x.sb.Patch(t, shop, `{metadata: {annotations: null}, data: {own: later}}`)
	x.awaitData("seen", data{"own": "later"})
	expect(t, "annotations", 0, len(harness.Get(t, x.sb, x.cm("shop")).Annotations))
}
