package cluster

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func sample(t testing.TB) (*Snapshot, []byte) {
	t.Helper()
	snapshot := NewSnapshot(&State{
		Nodes: []corev1.Node{
			{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, {ObjectMeta: metav1.ObjectMeta{Name: "b"}},
		},
		Generators: []unstructured.Unstructured{
			{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "size": int64(3)}},
		},
		Applied: map[string][]Applied{`Node//"a",`: {{Fields: [][]string{{"spec", "taints"}}}}},
		Unread:  []Unread{{Kind: "Pod", Permission: "list pods"}},
	}, time.Unix(1e9, 0))
	var out bytes.Buffer
	if err := snapshot.Write(&out); err != nil {
		t.Fatal(err)
	}
	return snapshot, out.Bytes()
}

func TestSnapshotRoundTrip(t *testing.T) {
	want, data := sample(t)
	got, err := ParseSnapshot(data)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if lines := bytes.Count(data, []byte("\n   {\"metadata\":")); lines != 2 {
		t.Errorf("want each node on a line of its own:\n%s", data)
	}
}

func TestSnapshotRefusals(t *testing.T) {
	_, data := sample(t)
	for text, want := range map[string]string{
		`{"kind": "DaytwoSnapshot", "version": 3, "state": {"nodes": {}}}`: "upgrade daytwo",
		`{"kind": "DaytwoSnapshot", "version": 1, "takenAt": "2026-03-01T12:00:00Z", ` +
			`"state": {"pods": [null]}}`: "one of its pods is null",
		`{"kind": "List", "items": []}`: "not a snapshot",
		string(data[:len(data)/2]):      "not a whole snapshot",
		"":                              "not a whole snapshot",
	} {
		if _, err := ParseSnapshot([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAppliedFieldsHoldNoValues(t *testing.T) {
	owned := `{"f:metadata": {"f:labels": {".": {}, "f:tier": {}}}, "f:spec": {"f:taints": {"k:{\"key\":\"a\"}": {}}}}`
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Annotations: map[string]string{
			corev1.LastAppliedConfigAnnotation: `{"kind": "Node", "metadata": {"name": "a"}, "spec": {"podCIDR": ` +
				`"secret", "x": {}}}`,
		},
		ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: "flux", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(owned)},
			{Manager: "kubelet", Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: metav1.NewFieldsV1(owned)},
		},
	}}
	want := []Applied{
		{Fields: [][]string{{"spec", "podCIDR"}}},
		{Manager: "flux", Fields: [][]string{{"metadata", "labels", "tier"}, {"spec", "taints"}}},
	}
	if diff := cmp.Diff(want, AppliedTo(node)); diff != "" {
		t.Error(diff)
	}
}

func FuzzParseSnapshot(f *testing.F) {
	_, data := sample(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		snapshot, err := ParseSnapshot(data)
		var out bytes.Buffer
		if err != nil || snapshot.Write(&out) != nil {
			return
		}
		if _, err := ParseSnapshot(out.Bytes()); err != nil {
			t.Errorf("what was written cannot be read: %v", err)
		}
	})
}

func TestOwnersKeepOnlyTheSpec(t *testing.T) {
	owned := `{"f:metadata":{"f:annotations":{"f:` + corev1.LastAppliedConfigAnnotation + `":{}}},"f:spec":{"f:a":{}}}`
	got := SpecOwners([]metav1.ManagedFieldsEntry{{Manager: "oc", FieldsV1: metav1.NewFieldsV1(owned)}})
	if text := string(got[0].FieldsV1.GetRawBytes()); text != `{"f:spec":{"f:a":{}}}` {
		t.Error(text)
	}
}
