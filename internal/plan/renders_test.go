package plan_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// asStored gives a cluster the records that an API server and the Machine Config Operator keep, as of an hour ago.
func asStored(s *cluster.State) *cluster.State {
	s.Written = map[string]time.Time{}
	for i := range s.MachineConfigs {
		config := &s.MachineConfigs[i]
		config.ResourceVersion, config.Generation = fmt.Sprint(100+i), 1
		s.Written[config.Name] = plantest.Now.Add(-time.Hour)
	}
	for i := range s.MachineConfigPools {
		pool := &s.MachineConfigPools[i]
		for _, config := range mco.Select(mco.Newest, pool, s.MachineConfigs) {
			pool.Spec.Configuration.Source = append(pool.Spec.Configuration.Source,
				corev1.ObjectReference{Name: config.Name})
		}
	}
	return s
}

func workerTarget(s *cluster.State) *mcfgv1.MachineConfig {
	return object.ByName(s.MachineConfigs)[plantest.Pool(s, mco.Worker).Spec.Configuration.Name]
}

func TestARenderThatDiffersFromTheClustersIsUnknown(t *testing.T) {
	const own = "50-worker-time"
	type edit func(*cluster.State)
	addsArgument := func(s *cluster.State) { workerTarget(s).Spec.KernelArguments = []string{"added"} }
	// edited changes a config that long ago, and renders nothing.
	edited := func(ago time.Duration) edit {
		return func(s *cluster.State) {
			config := object.ByName(s.MachineConfigs)[own]
			config.Spec.KernelArguments, config.ResourceVersion, config.Generation = []string{"quiet"}, "900", 2
			s.Written[own] = plantest.Now.Add(-ago)
		}
	}
	undated := func(s *cluster.State) { s.Written = nil }
	for name, tc := range map[string]struct {
		edits []edit
		want  mco.Agreement
	}{
		"equal renders":              {nil, mco.Agrees},
		"the cluster adds something": {[]edit{addsArgument}, mco.Differs},
		"the same without times":     {[]edit{addsArgument, undated}, mco.Differs},
		"an edit is about to render": {[]edit{edited(3 * time.Second)}, mco.Undecided},
		"an edit never rendered":     {[]edit{edited(time.Hour)}, mco.Differs},
		"an edit at an unknown time": {[]edit{edited(time.Hour), undated}, mco.Undecided},
		"an edit just missed the render": {
			[]edit{edited(time.Second), func(s *cluster.State) { workerTarget(s).ResourceVersion = "901" }},
			mco.Undecided,
		},
		"a config has just come": {[]edit{func(s *cluster.State) {
			s.MachineConfigs = append(s.MachineConfigs, mctest.Config("60-worker-new", "kernelArguments: [quiet]"))
		}}, mco.Undecided},
		"a config has just gone": {[]edit{func(s *cluster.State) {
			s.MachineConfigs = slices.DeleteFunc(s.MachineConfigs, func(c mcfgv1.MachineConfig) bool {
				return c.Name == own
			})
		}}, mco.Undecided},
		"the pool does not render": {[]edit{edited(time.Hour), func(s *cluster.State) {
			plantest.Pool(s, mco.Worker).Status.Conditions = []mcfgv1.MachineConfigPoolCondition{
				{Type: mcfgv1.MachineConfigPoolRenderDegraded, Status: corev1.ConditionTrue},
			}
		}}, mco.Undecided},
		"a refused KubeletConfig holds the render": {[]edit{edited(time.Hour), func(s *cluster.State) {
			refused := plantest.Document("machineconfiguration.openshift.io/v1", "KubeletConfig", "dns",
				`machineConfigPoolSelector: {matchLabels: `+
					`{pools.operator.machineconfiguration.openshift.io/worker: ""}}, `+
					`kubeletConfig: {clusterDomain: other}`)
			s.Generators = append(s.Generators, *plantest.Objects(t, "applied.yaml", refused)[0].Unstructured)
		}}, mco.Undecided},
		"an upgrade is under way": {[]edit{addsArgument, func(s *cluster.State) {
			s.ClusterVersion.Status.History = []configv1.UpdateHistory{
				{State: configv1.PartialUpdate, Version: "4.22.0"},
				{State: configv1.CompletedUpdate, Version: "4.21.3"},
			}
		}}, mco.Undecided},
		"daytwo refuses what the cluster rendered": {[]edit{func(s *cluster.State) {
			object.ByName(s.MachineConfigs)[own].Spec.KernelType = "novel"
		}}, mco.Differs},
		"the release's images come from its payload": {[]edit{func(s *cluster.State) {
			spec := &workerTarget(s).Spec
			spec.OSImageURL, spec.BaseOSExtensionsContainerImage = "example.com/os", "example.com/extensions"
			// Another pool's config pins the very same image.
			pin := mctest.Config("60-infra-pin", "osImageURL: example.com/os")
			pin.Labels[mco.RoleLabel] = "infra"
			s.MachineConfigs = append(s.MachineConfigs, pin)
		}}, mco.Agrees},
		"an older Ignition version": {[]edit{func(s *cluster.State) {
			raw := &workerTarget(s).Spec.Config.Raw
			if !bytes.Contains(*raw, []byte(`"3.5.0"`)) {
				t.Errorf("no version in %s", *raw)
			}
			*raw = bytes.Replace(*raw, []byte(`"3.5.0"`), []byte(`"3.2.0"`), 1)
		}}, mco.Agrees},
	} {
		t.Run(name, func(t *testing.T) {
			live := asStored(plantest.Cluster{Objects: chrony}.State(t))
			for _, edit := range tc.edits {
				edit(live)
			}
			// A snapshot is judged as of when it was taken.
			snapshot := plan.Input{
				State: throughSnapshot(t, live), TakenAt: plantest.Now, Now: plantest.Now.AddDate(0, 0, 1),
			}
			olderRules := plan.Input{State: live, Now: plantest.Now, Version: mctest.Version("4.18")}
			for _, in := range []plan.Input{{State: live, Now: plantest.Now}, snapshot, olderRules} {
				if got := machineconfig.CompareRenders(in.State, plantest.Now); got[0].Agreement != mco.Agrees ||
					got[1].Agreement != tc.want {
					t.Fatalf("master: %s, worker: %s %s; want %s for the worker", got[0].Agreement, got[1].Agreement,
						got[1].Reason, tc.want)
				}
				for role, bears := range map[string]bool{mco.Worker: true, mco.Master: false} {
					in.Objects = plantest.Objects(t, "new.yaml",
						plantest.Config("70-"+role+"-new", "kernelArguments: [new]"))
					p := plan.Make(in)
					unknown := slices.ContainsFunc(p.Unknown, func(n plan.Note) bool {
						return strings.Contains(n.Message, "daytwo doctor")
					})
					warned, differs := slices.Contains(p.WarningCodes, "RenderDiffers"), tc.want == mco.Differs
					if unknown != (differs && bears) || warned != (differs && !bears) {
						t.Errorf("a new config for %s: unknown is %t, and warned %t\n%s", role, unknown,
							warned, textOf(t, p))
					}
				}
			}
		})
	}
}

// Each kind of value that a snapshot masks must be masked alike in a config and in its render.
func TestMaskedRendersAgree(t *testing.T) {
	for _, version := range []string{"4.14", "4.19", "4.21"} {
		live := asStored(plantest.Cluster{Version: version, Objects: strings.Join([]string{
			plantest.Config("50-worker-files",
				mctest.Files(mctest.GzipFile("/etc/packed", "text"), mctest.File("/etc/token", "hunter2"),
					`{path: /etc/private, mode: 384, contents: {source: "data:,short"}}`)),
			plantest.Config("51-worker-mode", mctest.Files(`{path: /etc/token, mode: 384}`)),
			plantest.Config("52-worker-unit",
				mctest.Units(`{name: a.service, contents: "[Service]\nEnvironment=PASSWORD=hunter2"}`)),
			plantest.Config("53-worker-user",
				mctest.Users(`{name: core, passwordHash: "$6$salt$abcdefghijklmnop", sshAuthorizedKeys: [key-a]}`)),
			plantest.Config("54-worker-arguments", `kernelArguments: [quiet, "rd.iscsi.password=hunter2"]`),
			plantest.Config("55-worker-old", mctest.Ignition("2.2.0",
				`storage: {files: [{filesystem: root, path: /etc/old, mode: 384, contents: {source: `+
					`"data:,hunter3"}}]}`)),
		}, "")}.State(t))
		for _, c := range machineconfig.CompareRenders(throughSnapshot(t, live), plantest.Now) {
			if c.Agreement != mco.Agrees {
				t.Errorf("%s, pool %s: %s %s %v %v", version, c.Pool, c.Agreement, c.Reason, c.Changes, c.Err)
			}
		}
	}
}

func TestRecordedRendersAgree(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads every recorded snapshot")
	}
	t.Parallel()
	names, err := filepath.Glob(recordings + "snapshots/*.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	for _, name := range names {
		snapshot := readPackedSnapshot(t, name)
		for _, c := range machineconfig.CompareRenders(snapshot.State, snapshot.TakenAt) {
			got[strings.TrimSpace(string(c.Agreement)+" "+c.Reason)]++
		}
	}
	const want = "map[Agrees:171 Undecided a MachineConfig has come or gone, and is not rendered yet:1]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
