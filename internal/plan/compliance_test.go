package plan_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// asked holds documents by the complianceType with which policies deliver them.
type asked map[object.Compliance]string

func (a asked) objects(t *testing.T, file string) []object.Manifest {
	t.Helper()
	var all []object.Manifest
	for compliance, documents := range a {
		for _, obj := range plantest.Objects(t, file, documents) {
			obj.Compliance = compliance
			all = append(all, obj)
		}
	}
	return all
}

func TestPoliciesMeetTheLiveObject(t *testing.T) {
	have := func(documents string) asked { return asked{object.MustHave: documents} }
	only := func(documents string) asked { return asked{object.MustOnlyHave: documents} }
	not := func(documents string) asked { return asked{object.MustNotHave: documents} }
	config := func(spec string) string { return plantest.Config("50-worker-a", spec) }
	args := func(list string) string { return config("kernelArguments: [" + list + "]") }
	unit := func(text string) string { return config(mctest.Units(`{name: a.service, contents: "# ` + text + `"}`)) }
	widget := func(spec string) string { return plantest.Document("example.com/v1", "Widget", "a", spec) }
	a, b := mctest.File("/etc/a", "a"), mctest.File("/etc/b", "b")
	const (
		check = "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: gpu}, " +
			"status: {machineCount: 1}}\n---\n"
		noName = "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, spec: {fips: true}}\n---\n"
	)
	for name, tc := range map[string]struct {
		// live is what the cluster has, if that is not just what the base must have.
		live                     string
		base, files              asked
		disruptions, codes, says string
	}{
		"an edited file is there twice": {
			base: have(chrony), files: have(otherChrony), disruptions: "degrade", codes: "Invalid MustHaveKeepsBoth",
			says: "mustonlyhave",
		},
		"mustonlyhave replaces it": {
			live: chrony, base: only(chrony), files: only(otherChrony), disruptions: "reboot drain",
		},
		"and removes an argument": {
			live: args("a, b"), base: only(args("a, b")), files: only(args("a")), disruptions: "reboot drain",
		},
		"a removed file stays": {
			base: have(config(mctest.Files(a, b))), files: have(config(mctest.Files(a))), codes: "MustHaveKeeps",
			says: "/etc/b in spec.config.storage.files",
		},
		"so does an argument": {
			base: have(args("a, b")), files: have(args("b")), codes: "MustHaveKeeps", says: "spec.kernelArguments",
		},
		"another order is no mismatch": {base: have(args("a, b")), files: have(args("b, a"))},
		"an added file": {
			base: have(config(mctest.Files(a))), files: have(config(mctest.Files(b, a))), disruptions: "reboot drain",
		},
		"units merge by name": {
			base: have(unit("one")), files: have(unit("two")), disruptions: "reboot drain",
		},
		"two policies, a part each": {
			base: have(args("a")), files: have(args("a") + args("b")), disruptions: "reboot drain",
		},
		"the same parts": {
			live: args("a, b"), base: have(args("a") + args("b")), files: have(args("b") + args("a")),
		},
		"rivals": {
			live: args("a"), base: only(args("a")),
			files:       asked{object.MustOnlyHave: args("a"), object.MustHave: args("b")},
			disruptions: "reboot drain unknown", says: "undoing each other",
		},
		"a part of a pool":             {files: have(plantest.PoolWith("worker", "maxUnavailable: 2"))},
		"checks write nothing":         {files: asked{object.MustHave: check + noName, object.MustNotHave: noName}},
		"mustnothave deletes":          {base: have(args("a")), files: not(config("")), disruptions: "reboot drain"},
		"only once":                    {base: not(config("")), files: not(config(""))},
		"and not once it is withdrawn": {base: not(config(""))},
		"less of an unknown kind": {
			base: have(widget("a: 1, b: 2")), files: have(widget("a: 1")), codes: "MustHaveKeeps",
			says: "keeps spec.b; to remove that, deliver the whole object",
		},
		"more of it": {
			base: have(widget("a: 1")), files: have(widget("a: 2")), disruptions: "unknown",
			says: `"*.example.com" or "Widget.example.com"`,
		},
		"none of it": {files: not(widget("")), disruptions: "unknown", says: "is deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.live == "" {
				tc.live = tc.base[object.MustHave]
			}
			state := plantest.Cluster{Objects: tc.live}.State(t)
			for how, in := range map[string]plan.Input{
				"files alone": {}, "the cluster": {State: state},
				"a snapshot": {State: throughSnapshot(t, state), TakenAt: plantest.Now},
			} {
				in.Objects, in.Base, in.HasBase, in.Now =
					tc.files.objects(t, "new.yaml"), tc.base.objects(t, "old.yaml"), true, plantest.Now
				p := plan.Make(in)
				var got []string
				for _, d := range p.Disruptions() {
					got = append(got, string(d))
				}
				if text := textOf(t, p); strings.Join(got, " ") != tc.disruptions ||
					strings.Join(p.WarningCodes, " ") != tc.codes || !strings.Contains(text, tc.says) {
					t.Errorf("from %s: got %v and %v, want %q, %q and %q:\n%s", how, got, p.WarningCodes,
						tc.disruptions, tc.codes, tc.says, text)
				}
			}
		})
	}
}

func TestMustNotHaveNeedsTheCluster(t *testing.T) {
	in := story{offline: true}.input(t)
	in.Objects = asked{object.MustNotHave: chrony}.objects(t, "new.yaml")
	for want, on := range map[string]*plantest.Cluster{
		"1 item of unknown effect": nil, quiet: {}, workersReboot: {Objects: chrony},
	} {
		if in.State = nil; on != nil {
			in.State = on.State(t)
		}
		if got := plan.Make(in).Verdict; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPoliciesMeetTheLiveBudget(t *testing.T) {
	const selector = "selector: {matchLabels: {app: cart}}"
	budget := func(how object.Compliance, spec string) asked {
		return asked{how: plantest.Document("policy/v1", "PodDisruptionBudget", "keep, namespace: shop", spec)}
	}
	for name, tc := range map[string]struct {
		base, files asked
		blocks      bool
	}{
		"musthave keeps the selector":  {files: budget(object.MustHave, "minAvailable: 2"), blocks: true},
		"and relaxes the budget":       {files: budget(object.MustHave, "minAvailable: 0")},
		"but cannot swap its fields":   {files: budget(object.MustHave, "maxUnavailable: 1, "+selector), blocks: true},
		"which mustonlyhave can":       {files: budget(object.MustOnlyHave, "maxUnavailable: 1, "+selector)},
		"mustnothave deletes it":       {files: budget(object.MustNotHave, "minAvailable: 1, "+selector)},
		"and not once it is withdrawn": {base: budget(object.MustNotHave, ""), blocks: true},
	} {
		state := plantest.Cluster{}.State(t)
		state.Pods = []*corev1.Pod{plantest.Pod("shop", "cart", "worker-1", 0)}
		state.Budgets = []policyv1.PodDisruptionBudget{
			mctest.Parse[policyv1.PodDisruptionBudget](
				"{metadata: {name: keep, namespace: shop}, spec: {minAvailable: 1, " + selector + "}}"),
		}
		p := plan.Make(plan.Input{
			State: state, HasBase: true, Now: plantest.Now, Base: tc.base.objects(t, "old.yaml"),
			Objects: append(tc.files.objects(t, "new.yaml"), plantest.Objects(t, "new.yaml", kernelArg)...),
		})
		if slices.Contains(p.WarningCodes, "BudgetBlocksDrain") != tc.blocks {
			t.Errorf("%s: got %v", name, p.WarningCodes)
		}
	}
}
