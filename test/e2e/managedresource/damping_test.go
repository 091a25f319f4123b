package managedresource_test

import (
	"fmt"
	"testing"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func pins(name string) string {
	return `
applyOptions: {force: true}
context: [{name: it, resource: {apiVersion: v1, kind: ConfigMap, name: ` + name + `}}]
triggers: [{name: it, watchContextResource: {name: it}}]`
}

// awaitReason waits for an ApplyError and its event, and checks the reason of the Ready condition.
func (x *tenant) awaitReason(name, reason string, phrases ...string) {
	x.Helper()
	expect(x, "reason", reason, x.awaitState(name, v1alpha1.StateApplyError, phrases...).Status.Conditions[0].Reason)
	x.awaitEvent(name, "ApplyError", phrases...)
}

// expectFewWrites makes damped resources render again, and checks that their writes stay slowed down.
func (x *tenant) expectFewWrites(since harness.Mark, names ...string) {
	x.Helper()
	for _, name := range names {
		for range 3 {
			x.pokeFor(name)
		}
	}
	if writes := x.requests(since).Writes(); len(writes) >= 30 {
		x.Errorf("%d writes:\n%s", len(writes), writes)
	}
}

func TestOutputThatFeedsItsTrigger(t *testing.T) {
	x := newTenant(t)
	x.put("log", data{"text": ""})
	mark := harness.Now()
	x.resource("append", pins("log"), `cm('log', { text: esp.context().it[0].data.text + 'x' })`)
	x.awaitReason("append", v1alpha1.ReasonWriteLoop, "write loop on ConfigMap "+x.ns+"/log")
	x.expectFewWrites(mark, "append")

	x.resource("other", "", `cm('other')`)
	x.awaitReady("other")
	x.resource("append", pins("log"), `cm('log', { text: 'settled' })`)
	x.awaitReady("append")
	x.awaitData("log", data{"text": "settled"})
}

func TestLoopThroughTwoResources(t *testing.T) {
	x := newTenant(t)
	x.put("ping", data{"text": ""})
	mark := harness.Now()
	x.resource("there", pins("ping"), `[cm('pong', { text: o.data.text + 'x' }) for o in esp.context().it]`)
	x.resource("back", pins("pong"), `[cm('ping', o.data) for o in esp.context().it]`)
	for _, name := range []string{"there", "back"} {
		x.awaitReason(name, v1alpha1.ReasonWriteLoop, "write loop")
	}
	x.expectFewWrites(mark, "there", "back")
}

func TestTwoResourcesFightOverAField(t *testing.T) {
	x := newTenant(t)
	mark := harness.Now()
	x.resource("red", pins("flag"), `cm('flag', { colour: 'red' })`)
	x.resource("blue", pins("flag"), `cm('flag', { colour: 'blue' })`)
	x.awaitReason("red", v1alpha1.ReasonFieldFight, "fight over ConfigMap "+x.ns+"/flag", `"managed-resource:blue"`)
	x.awaitReason("blue", v1alpha1.ReasonFieldFight, `"managed-resource:red"`)
	x.expectFewWrites(mark, "red", "blue")

	x.delete(x.mr("blue"))
	x.awaitData("flag", data{"colour": "red"})
}

func TestFightWithAnotherController(t *testing.T) {
	t.Parallel()
	for rival, undo := range map[string]func(*tenant){
		`field manager "by-hand"`: func(x *tenant) { x.put("flag", data{"colour": "blue"}) },
		"another writer":          func(x *tenant) { x.delete(x.cm("flag")) },
	} {
		t.Run(rival, func(t *testing.T) {
			x := newTenant(t)
			x.sb.Account(t, x.ns, "no-get")
			x.grant("no-get", "configmaps", "list", "watch", "create", "patch")
			x.resource("pin", pins("flag")+"\nserviceAccountRef: {name: no-get}", `cm('flag', { colour: 'red' })`)
			for round := 0; harness.Get(t, x.sb, x.mr("pin")).Status.Status != v1alpha1.StateApplyError; round++ {
				if round == 30 {
					t.Fatal("the fight is not damped")
				}
				x.awaitData("flag", data{"colour": "red"})
				undo(x)
			}
			x.awaitState("pin", v1alpha1.StateApplyError, "fight over", rival+" keeps undoing")
		})
	}
}

func TestBusyInputsAreNotTakenForALoop(t *testing.T) {
	x := newTenant(t)
	x.put("source", data{"v": "0"})
	// The first resource also watches its own output. The second reads that output, and the third patches the ConfigMap
	// that keeps changing.
	x.resource("first",
		pins("source")[:len(pins("source"))-1]+
			`, {name: out, watchResource: {apiVersion: v1, kind: ConfigMap, name: middle}}]`,
		`cm('middle', { v: esp.context().it[0].data.v, any: std.type(std.length(std.toString(esp.triggerData()))) })`)
	x.resource("second", pins("middle"), `[cm('end', { v: o.data.v }) for o in esp.context().it]`)
	x.resource("third", pins("source"), `{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'source', labels: `+
		`{ v: esp.context().it[0].data.v } } }`)
	x.awaitReady("first", "second", "third")
	for i := range 100 {
		x.sb.Patch(t, x.cm("source"), fmt.Sprintf(`{data: {v: "%d"}}`, i+1))
	}
	x.awaitData("end", data{"v": "100"})
	source := x.cm("source")
	harness.Await(t, x.sb, source, "to be labelled", func() bool { return source.Labels["v"] == "100" })
	for _, name := range []string{"first", "second", "third"} {
		expect(t, "errors of "+name, 0, x.metric("espejote_reconcile_errors_total", name))
	}
}

func TestApplyingAndDeletingInTurnIsNoFight(t *testing.T) {
	x := newTenant(t)
	x.resource("switch", pins("switch"), `if esp.context().it == [] then esp.markForDelete(cm('lamp')) else cm('lamp')`)
	lit := func(want int) {
		harness.Eventually(t, "the output to follow", func() error { return same(want, len(x.existing("lamp"))) })
	}
	for range 10 {
		on := x.put("switch", nil)
		lit(1)
		x.delete(on)
		lit(0)
	}
	expect(t, "errors", 0, x.metric("espejote_reconcile_errors_total", "switch"))
}
