package gitsync

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

func TestACommitCannotLiftAGateUnseen(t *testing.T) {
	config := func(text string) *unstructured.Unstructured {
		o := parseObject("v1", "ConfigMap", "daytwo")
		if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
			t.Fatal(err)
		}
		o.SetLabels(map[string]string{ConfigLabel: "true"})
		return o
	}
	before := config("data: {max_disruption: drain, harmless_kinds: A}")
	for after, held := range map[string]bool{
		"data: {git_ref: main, max_disruption: drain, harmless_kinds: A}": false,
		"data: {max_disruption: none}":                                    false,
		"data: {max_disruption: reboot}":                                  true,
		"data: {git_ref: main}":                                           true,
		"data: {max_disruption: drain, harmless_kinds: A B}":              true,
		`{data: {max_disruption: drain}, metadata: {name: x, annotations: {daytwo.dev/approval: '{"hold": "1"}'}}}`: true,
	} {
		change := converge.Change{
			Ref: converge.Ref{GVK: before.GroupVersionKind(), Name: "x"}, Before: before, After: config(after),
		}
		j := guard.Gate{Limit: guard.Drain}.Judge(guard.GateInput{
			Writes: writesOf([]converge.Change{change}), State: &cluster.State{},
		})
		if j.Passes() == held {
			t.Errorf("%s: held is %t", after, !held)
		}
	}
}

func TestLongNamesGiveManagersOfTheirOwn(t *testing.T) {
	long := strings.Repeat("a", 250)
	if a, b := ManagerOf("daytwo", long+"1"), ManagerOf("daytwo", long+"2"); a == b || len(a) > maxManager {
		t.Errorf("got %s and %s", a, b)
	}
}

func TestDigestFollowsTheOutputAlone(t *testing.T) {
	digest := func(name, text string, prune bool) string {
		out, err := Render(t.Context(), fstest.MapFS{name: {Data: []byte(text)}},
			Files{Path: ".", Prune: prune}, RenderEnv{})
		if err != nil {
			t.Fatal(err)
		}
		return out.Digest
	}
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}\n"
	base := digest("a.yaml", object, false)
	if digest("b.yaml", "\ufeff# moved\r\n---\r\n"+object, false) != base {
		t.Error("a comment and a new file name changed the digest")
	}
	if digest("a.yaml", strings.Replace(object, "k: v", "k: w", 1), false) == base ||
		digest("a.yaml", object, true) == base {
		t.Error("another value, or pruning, left the digest as it was")
	}
}

var manager = ManagerOf("daytwo", "shop")

func parseObject(apiVersion, kind, namespace string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName("x")
	o.SetUID("applied")
	return o
}

func TestWhatIsPrunedWithoutConsent(t *testing.T) {
	for want, objects := range map[pruneAction][]*unstructured.Unstructured{
		remove: {
			parseObject("v1", "ConfigMap", "shop"), parseObject("apps/v1", "Deployment", "shop"),
			parseObject("example.com/v1", "Widget", ""),
		},
		awaitConsent: {
			parseObject("v1", "Namespace", ""), parseObject("project.openshift.io/v1", "Project", ""),
			parseObject("apiextensions.k8s.io/v1", "CustomResourceDefinition", ""),
			parseObject("v1", "PersistentVolume", ""), parseObject("v1", "PersistentVolumeClaim", "shop"),
			parseObject("v1", "Node", ""),
			parseObject("machine.openshift.io/v1beta1", "MachineSet", "x"),
			parseObject("daytwo.dev/v1alpha1", "WorkerPool", "x"),
			parseObject("machineconfiguration.openshift.io/v1", "KubeletConfig", ""),
			parseObject("config.openshift.io/v1", "ImageTagMirrorSet", ""),
			parseObject("infrastructure.cluster.x-k8s.io/v1beta2", "AWSMachineTemplate", "x"),
			parseObject("v1", "Secret", "openshift-config"),
		},
	} {
		for _, o := range objects {
			if got := pruneActionOf(o, "applied", manager, false); got != want {
				t.Errorf("%s: pruneAction %d, want %d", o.GetKind(), got, want)
			}
			for consent, want := range map[string]pruneAction{
				"true": remove, "Yes": remove, "false": forget, "disabled": forget, "": forget,
			} {
				if o.SetAnnotations(map[string]string{PruneAnnotation: consent}); pruneActionOf(o, "applied", manager,
					false) != want {
					t.Errorf("%s with %s: want pruneAction %d", o.GetKind(), consent, want)
				}
			}
		}
	}
}

func TestOnlyWhatWasAppliedIsPruned(t *testing.T) {
	for _, listed := range []types.UID{"", "an earlier object's"} {
		o := parseObject("v1", "ConfigMap", "shop")
		if pruneActionOf(o, listed, manager, false) != forget {
			t.Errorf("listed as %q: someone else's object would be pruned", listed)
		}
		o.SetManagedFields([]metav1.ManagedFieldsEntry{
			{Manager: manager, Operation: metav1.ManagedFieldsOperationApply},
		})
		if pruneActionOf(o, listed, manager, false) != remove || pruneActionOf(o, listed, manager, true) != forget {
			t.Errorf("listed as %q: an applied object goes, unless another configuration lists it", listed)
		}
	}
}

func TestStoredFormsRoundTripAndRefuseNewerOnes(t *testing.T) {
	out, err := Render(t.Context(), fstest.MapFS{
		"a.yaml": {
			Data: []byte("{apiVersion: example.com/v1, kind: A, metadata: {name: a}, spec: {big: 9007199254740993}}"),
		},
	}, Files{Path: "."}, RenderEnv{})
	if err != nil {
		t.Fatal(err)
	}
	for version, refusal := range map[int]string{storeVersion: "", storeVersion + 1: "upgrade daytwo"} {
		data, err := encode(storedOutput{version, out})
		if err != nil {
			t.Fatal(err)
		}
		var got storedOutput
		if err = decode(data, &got); refusal == "" && (err != nil || !cmp.Equal(got.Output, out)) ||
			refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("version %d gave %+v, %v", version, got.Output, err)
		}
		if err := decode(data[:len(data)/2], &got); err == nil {
			t.Error("half of the data was accepted")
		}
	}
}

func TestCountsThatNeedNoRead(t *testing.T) {
	record, err := handover.EncodeRecord("x", v1alpha1.HandoverRecord{SavedReplicas: 3})
	if err != nil {
		t.Fatal(err)
	}
	for name, spec := range map[string]map[string]any{
		"handed over": {"replicas": int64(3)}, "no longer in the file": {},
	} {
		live, desired := parseObject("machine.openshift.io/v1beta1", "MachineSet", "x"),
			parseObject("machine.openshift.io/v1beta1", "MachineSet", "x")
		live.Object["spec"], desired.Object["spec"] = map[string]any{"replicas": int64(0)}, spec
		if len(spec) > 0 {
			live.SetAnnotations(map[string]string{handover.RecordAnnotation: record})
		}
		if newKeeper(t.Context(), nil, &Output{}).keep(desired, live); spec["replicas"] != int64(0) {
			t.Errorf("%s: the count became %v, want the live 0", name, spec["replicas"])
		}
	}
}
