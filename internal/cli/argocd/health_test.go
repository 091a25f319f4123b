package argocd_test

import (
	"path/filepath"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func luaValue(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, luaValue(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(luaValue(state, item))
		}
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	default:
		return lua.LNil
	}
	return table
}

// The checks run in the interpreter that Argo CD embeds, without the libraries that it withholds.
func TestHealthChecks(t *testing.T) {
	var instance struct {
		Spec struct {
			ResourceHealthChecks []struct{ Kind, Check string }
		}
	}
	harness.Must(t,
		yaml.Unmarshal([]byte(harness.ReadFile(t, filepath.Join(harness.Root(), "examples/argocd/health-checks.yaml"))),
			&instance))
	checks := map[string]string{}
	for _, check := range instance.Spec.ResourceHealthChecks {
		checks[check.Kind] = check.Check
	}
	for _, tc := range []struct{ kind, spec, status, want string }{
		{"WorkerPool", "{}", "null", "Progressing"},
		{
			"WorkerPool", "{}", `{observedGeneration: 1, conditions: [{type: Ready, status: "True", message: m}]}`,
			"Progressing",
		},
		{
			"WorkerPool", "{}", `{observedGeneration: 2, conditions: [{type: Ready, status: "True", message: m}]}`,
			"Healthy",
		},
		{
			"WorkerPool", "{}", `{observedGeneration: 2, conditions: [{type: Ready, status: "False", message: m}]}`,
			"Progressing",
		},
		{
			"WorkerPool", "{}",
			`{observedGeneration: 2, conditions: [{type: Ready, status: "True", message: m}, {type: Stalled, status: ` +
				`"True", message: m}]}`, "Degraded",
		},
		{
			"WorkerPool", "{}",
			`{observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: HeldByRolloutPolicy, ` +
				`message: m}]}`, "Suspended",
		},
		{
			"WorkerPool", "{}",
			`{observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: Paused, message: m}]}`,
			"Suspended",
		},

		{"RolloutPolicy", "{}", "null", "Progressing"},
		{
			"RolloutPolicy", "{}", `{observedGeneration: 2, conditions: [{reason: WebhookNotReady, message: m}]}`,
			"Progressing",
		},
		{"RolloutPolicy", "{}", `{observedGeneration: 2, conditions: [{reason: Invalid, message: m}]}`, "Degraded"},
		{
			"RolloutPolicy", "{}", `{observedGeneration: 2, state: AwaitingApproval, conditions: [{reason: Guarding}]}`,
			"Healthy",
		},
		{
			"RolloutPolicy", "{}", `{observedGeneration: 2, state: CanaryFailed, conditions: [{reason: Guarding}]}`,
			"Healthy",
		},

		{"MachineSet", "{replicas: 3}", "null", "Progressing"},
		{"MachineSet", "{replicas: 3}", "{observedGeneration: 2, replicas: 3, availableReplicas: 2}", "Progressing"},
		{"MachineSet", "{replicas: 3}", "{observedGeneration: 2, replicas: 3, availableReplicas: 3}", "Healthy"},
		{"MachineSet", "{replicas: 3}", "{observedGeneration: 1, replicas: 3, availableReplicas: 3}", "Progressing"},
		{"MachineSet", "{replicas: 0}", "{observedGeneration: 2}", "Healthy"},
		{"MachineSet", "{replicas: 3}", "{errorMessage: bad}", "Degraded"},

		{"MachineConfigPool", "{}", "null", "Progressing"},
		{
			"MachineConfigPool", "{}",
			`{observedGeneration: 2, conditions: [{type: Updated, status: "True"}, {type: Degraded, status: "False"}]}`,
			"Healthy",
		},
		{
			"MachineConfigPool", "{}", `{observedGeneration: 2, conditions: [{type: Updating, status: "True"}]}`,
			"Progressing",
		},
		{
			"MachineConfigPool", "{paused: true}",
			`{observedGeneration: 2, conditions: [{type: Updated, status: "False"}]}`, "Suspended",
		},
		{
			"MachineConfigPool", "{}",
			`{observedGeneration: 2, conditions: [{type: Updated, status: "True"}, {type: RenderDegraded, status: ` +
				`"True", message: m}]}`, "Degraded",
		},
	} {
		var obj map[string]any
		harness.Must(t,
			yaml.Unmarshal([]byte("{metadata: {generation: 2}, spec: "+tc.spec+", status: "+tc.status+"}"), &obj))
		state := lua.NewState(lua.Options{SkipOpenLibs: true})
		lua.OpenBase(state)
		state.SetGlobal("obj", luaValue(state, obj))
		harness.Must(t, state.DoString(checks[tc.kind]))
		health := state.CheckTable(-1)
		if got := health.RawGetString("status").String(); got != tc.want ||
			health.RawGetString("message").Type() != lua.LTString {
			t.Errorf("%s with %s is %s (%s), want %s with a message", tc.kind, tc.status, got,
				health.RawGetString("message"), tc.want)
		}
		state.Close()
	}
}
