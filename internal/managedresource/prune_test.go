package managedresource

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
)

func TestFate(t *testing.T) {
	entry := func(manager, operation, field string) string {
		return fmt.Sprintf(`{manager: %q, operation: %s, fieldsType: FieldsV1, fieldsV1: {"f:%s": {}}},`, manager,
			operation, field)
	}
	const policy, set, namespace = "networking.k8s.io/v1 NetworkPolicy", "machine.openshift.io/v1beta1 MachineSet",
		"v1 Namespace"
	ours, labels, byHand := entry("m", "Apply", "spec"), entry("m", "Apply", "metadata"), entry("oc", "Update", "spec")
	metadata := func(manager, field, key string) string {
		return strings.Replace(entry(manager, "Apply", "metadata"), "{}",
			fmt.Sprintf(`{"f:%s": {"f:%s": {}}}`, field, key), 1)
	}
	const account = "v1 ServiceAccount"
	inAdvance := metadata("m", "annotations", "daytwo.dev/prune")
	emptied, moved := func(l *Leftover) { l.Emptied = true }, func(l *Leftover) { l.SameManagerIn = "other/a" }
	shared := func(l *Leftover) { l.AlsoOutputOf = "other/b" }
	for name, c := range map[string]struct {
		kind, fields, consent string
		origin                Origin
		uid                   types.UID
		change                func(*Leftover)
		want                  string
	}{
		"what it created goes": {kind: policy, origin: Created, fields: ours + byHand, want: "delete"},
		"also if the reply was lost": {
			kind: policy, origin: Planned, uid: "none", fields: ours, want: "delete",
		},
		"but not if the apply never came": {
			kind: policy, origin: Planned, uid: "none", fields: byHand, want: "forget",
		},
		"one with only a name has no fields": {kind: policy, origin: PlannedBare, uid: "none", want: "delete"},
		"or else it is someone else's": {
			kind: policy, origin: PlannedBare, uid: "none", fields: byHand, want: "forget",
		},
		"one that another resource applies under the same manager stays": {
			kind: policy, origin: Created, uid: "earlier", fields: byHand, want: "forget",
		},
		"another applier keeps it": {
			kind: policy, origin: Created, fields: ours + entry("flux", "Apply", "spec"), want: "release",
		},
		"OpenShift's pull secret does not": {
			kind: policy, origin: Created, fields: ours + entry("openshift.io/a", "Apply", "b"), want: "delete",
		},
		"a spec is not emptied": {kind: policy, origin: Foreign, fields: ours, want: "held"},
		"consent deletes no other's": {
			kind: set, origin: Foreign, fields: ours, consent: "true", want: "release",
		},
		"a set needs consent": {kind: set, origin: Created, fields: ours, want: "held"},
		"so do its replicas":  {kind: set, origin: Foreign, fields: ours + byHand, want: "held"},
		"an unclear answer keeps": {
			kind: set, origin: Created, fields: ours, consent: "maybe", want: "forget",
		},
		"a namespace needs consent": {kind: namespace, origin: Created, fields: labels, want: "held"},
		"its labels need none":      {kind: namespace, fields: labels, want: "release"},
		"a renamed resource keeps a namespace": {
			kind: namespace, origin: Created, consent: "true", want: "release",
			fields: inAdvance + metadata("n", "annotations", "daytwo.dev/prune"),
		},
		"another's label does not": {
			kind: namespace, origin: Created, fields: inAdvance + metadata("n", "labels", "a"), consent: "true",
			want: "delete",
		},
		"a bare output of two waits":     {kind: account, origin: Created, change: shared, want: "held"},
		"one with our contents does not": {kind: policy, origin: Created, fields: ours, change: shared, want: "delete"},
		"a move takes no set along": {
			kind: set, origin: Created, fields: ours + inAdvance, consent: "true", change: moved, want: "held",
		},
		"nor does a misspelt selector": {
			kind: set, origin: Created, fields: ours + inAdvance, consent: "true", change: emptied, want: "held",
		},
		"unless someone has said so since": {
			kind: set, origin: Created, fields: ours, consent: "true", change: emptied, want: "delete",
		},
		"consent is void in what may be an uninstall": {
			kind: set, origin: Created, fields: ours, consent: "true",
			change: func(l *Leftover) { l.NoConsent = true }, want: "held",
		},
		"one manager of two": {
			kind: policy, origin: Created, fields: ours + entry("n", "Apply", "spec"),
			change: func(l *Leftover) { l.Managers = []string{"m", "n"} }, want: "release",
		},
	} {
		version, kind, _ := strings.Cut(c.kind, " ")
		live := &unstructured.Unstructured{}
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, uid: u, managedFields: [%s]}}", version,
			kind, c.fields)
		if err := yaml.Unmarshal([]byte(text), live); err != nil {
			t.Fatal(err)
		}
		if c.consent != "" {
			live.SetAnnotations(map[string]string{"daytwo.dev/prune": c.consent})
		}
		l := Leftover{Record: Record{UID: "u", Origin: c.origin, Managers: []string{"m"}}, Stale: []string{"m"}}
		if c.uid != "" {
			l.UID = c.uid
		}
		if c.change != nil {
			c.change(&l)
		}
		got := "forget"
		switch removal := l.Decide(live); {
		case removal.Delete:
			got = "delete"
		case removal.Held != "":
			got = "held"
		case len(removal.Release) > 0:
			got = "release"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyAnObjectWithoutFieldsIsBare(t *testing.T) {
	for fields, want := range map[string]Origin{
		"metadata: {name: a, namespace: b}, data: {}": PlannedBare,
		"metadata: {name: a}, data: {k: v}":           Planned,
		"metadata: {name: a, labels: {k: v}}":         Planned,
	} {
		write := &Write{}
		if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: ConfigMap, "+fields+"}"), &write.Object); err != nil {
			t.Fatal(err)
		}
		if got := PlannedOrigin(write); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestWhatARenderedObjectNeedsIsNotPruned(t *testing.T) {
	inventory := Inventory{Outputs: map[object.ID]Record{}}
	for _, r := range []Record{
		{APIVersion: "v1", Kind: "Namespace", Name: "shop", UID: "1"},
		{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "Role", Namespace: "shop", Name: "rendered", UID: "2"},
		{APIVersion: "authorization.openshift.io/v1", Kind: "Role", Namespace: "shop", Name: "twin", UID: "2"},
		{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: "old", UID: "3"},
	} {
		r.Origin, r.Managers = Created, []string{"m"}
		inventory.Outputs[r.ID()] = r
	}
	var got []string
	for _, l := range inventory.Leftovers(func(ref Ref) bool { return ref.ID.Name == "rendered" }) {
		live := l.bare()
		live.SetUID(l.UID)
		live.SetAnnotations(map[string]string{"daytwo.dev/prune": "true"})
		got = append(got, fmt.Sprint(l.Name, " ", l.Decide(live).Delete))
	}
	if want := "[twin false old true shop false]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
