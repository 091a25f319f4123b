package mco_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/model/mco/redact"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// TestRecordedCases holds the model to what the MCO's own functions returned,
// with what the nodes run given in the clear and as a snapshot has it.
func TestRecordedCases(t *testing.T) {
	type verdict struct {
		Changed, Unreconcilable, Invalid, Drain, Reboot bool
		Actions                                         []string
	}
	for line := range strings.Lines(harness.Cases(t, "node-disruption.jsonl")) {
		var c struct {
			Name          string
			Before, After []mcfgv1.MachineConfig
			Policy        opv1.NodeDisruptionPolicyConfig
			Expected      verdict
		}
		harness.Must(t, json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			live := []mcfgv1.MachineConfig{mctest.Render(t, mco.Newest, c.Before).MachineConfig()}
			snapshot := func(known redact.Known) []mcfgv1.MachineConfig {
				known.Files.Configs = c.After
				saved := redact.Redact(redact.Set{Configs: slices.Concat(live, c.Before)}, []byte("seed"), known.Key)
				restored, unproven := redact.Restore(saved, known)
				if len(unproven) > 0 {
					t.Errorf("unproven: %v", unproven)
				}
				return restored.Configs
			}
			for form, stored := range map[string][]mcfgv1.MachineConfig{
				"live":              live,
				"snapshot and base": snapshot(redact.Known{Base: redact.Set{Configs: c.Before}}),
				"snapshot and key":  snapshot(redact.Known{Key: []byte("key")}),
			} {
				r := mco.NewRenderer(mco.Newest)
				running, err := r.Load(&stored[0])
				harness.Must(t, err)
				got := verdict{Invalid: true, Actions: []string{}}
				if next, err := r.Render(mctest.Worker(), c.After, mco.Release{}); err == nil {
					o := mco.Update(
						mco.UpdateSettings{Version: mco.Newest, Policy: mco.EffectivePolicy(mco.Newest, c.Policy)},
						running, next)
					got = verdict{o.Changed, o.Refusal != nil, false, o.Drain, o.Reboot, o.ActionNames()}
					if len(o.Failures)+len(o.Unknown) > 0 {
						t.Errorf("%s: no case fails on a node, but got %v and %v", form, o.Failures, o.Unknown)
					}
				}
				if diff := cmp.Diff(c.Expected, got); diff != "" {
					t.Errorf("%s (-want +got):\n%s", form, diff)
				}
			}
		})
	}
}
