package managedresource

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

func TestMain(m *testing.M) {
	// The command line may still choose another seed.
	if err := flag.Set("rapid.seed", "5"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(
		`[{"apiVersion":"internal.espejote.io/v1","kind":"ApplyGroupConfig","spec":{"errorPolicy":"Abort"}},null,[{"kind":"A"}]]`))
	f.Add([]byte(`{"kind":"A","metadata":1,"` + deletionField + `":{"delete":true,"preconditionUID":"u"},"` +
		optionsField + `":{"force":null}}`))
	f.Fuzz(func(t *testing.T, result []byte) {
		output, err := Decode(result, &v1alpha1.ManagedResource{})
		if err != nil && StateOf(err) != v1alpha1.StateTemplateReturnError {
			t.Errorf("%v has the state %s", err, StateOf(err))
		}
		for write := range output.Writes() {
			_, marked := write.Object.Object[deletionField]
			_, optioned := write.Object.Object[optionsField]
			if marked || optioned || write.Object.GetKind() == "" || write.FieldManager == "" ||
				write.FieldValidation == "" {
				t.Errorf("not ready to be sent: %+v", write)
			}
		}
	})
}

func TestOnlyOneWholeObjectIsEverWritten(t *testing.T) {
	for metadata, want := range map[string]string{
		`{"name": "system:node", "namespace": "shop"}`: "",
		`{"name": "a/status"}`:                         "metadata.name may not contain '/'",
		`{"name": "."}`:                                "metadata.name may not be '.'",
		`{"name": "..", "namespace": "shop"}`:          "metadata.name may not be '..'",
		`{"name": "a", "namespace": ".."}`:             "metadata.namespace may not be '..'",
		`{"name": 1}`:                                  "metadata.name must be set",
	} {
		output, err := Decode([]byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": `+metadata+`}`),
			&v1alpha1.ManagedResource{})
		if err != nil {
			t.Fatal(err)
		}
		sent := false
		failed := output.writeAll(func(*Write) error { sent = true; return nil })
		if sent != (want == "") || !strings.Contains(failed.Error(), want) {
			t.Errorf("%s: sent: %t; error: %v", metadata, sent, failed)
		}
	}
}

// Discovery knows every kind in lower case too.
func TestSecretsSelectedInLowerCaseAreMasked(t *testing.T) {
	object := rawFields{"metadata": []byte(`{}`), "data": []byte(`{"k": "aHVudGVyMg=="}`)}
	item, err := newItem(object, Query{Kind: schema.GroupVersionKind{Version: "v1", Kind: "secret"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := (View{Context: []Collection{{Items: []*Item{item}}}}).Secrets(Output{}).Mask("hunter2"); got != "***" {
		t.Errorf("got %q", got)
	}
}

const page = `{"kind":"ConfigMapList","metadata":{"resourceVersion":"9"},"items":[{"metadata":{"name":"a","managedFields":[]},"n":9007199254740993}]}`

func FuzzDecodePage(f *testing.F) {
	f.Add([]byte(page))
	f.Add([]byte(`{"items":null}`))
	f.Add([]byte(`{"items":[null]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = decodePage(json.NewDecoder(bytes.NewReader(text)), func(object rawFields) error {
			item, err := newItem(object, Query{})
			if err == nil && !json.Valid(item.Object.JSON()) {
				t.Errorf("not JSON: %s", item.Object.JSON())
			}
			return err
		})
	})
}

// A template that deletes what it does not find must never see half a list.
func TestTruncatedListIsAnError(t *testing.T) {
	for length := range len(page) + 1 {
		_, err := decodePage(json.NewDecoder(bytes.NewReader([]byte(page[:length]))), func(rawFields) error {
			return nil
		})
		if (err == nil) != (length == len(page)) {
			t.Errorf("%q gave %v", page[:length], err)
		}
	}
}

func FuzzInput(f *testing.F) {
	f.Add([]byte(
		`{"triggers":[{},{"name":"t","watchResource":{"kind":"A"}}],"context":[{"name":"c","resources":[{}]}]}`))
	mr := &v1alpha1.ManagedResource{Spec: v1alpha1.ManagedResourceSpec{Context: []v1alpha1.Context{{Name: "c"}}}}
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = Parse("file", text, "")
		var in Input
		if json.Unmarshal(text, &in) != nil {
			return
		}
		if views, err := in.Views(mr); err == nil && len(views) != len(in.Triggers) {
			t.Errorf("%d renders for %d triggers", len(views), len(in.Triggers))
		}
	})
}

func TestSiftFindsExactlyTheBadItems(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := make([]int, rapid.IntRange(2, 1000).Draw(t, "count"))
		for i := range items {
			items[i] = i
		}
		bad := slices.Sorted(
			slices.Values(rapid.SliceOfNDistinct(rapid.SampledFrom(items), 1, 2, rapid.ID).Draw(t, "bad")))
		isBad := func(i int) bool { return slices.Contains(bad, i) }
		var accepted []int
		found, complete := bisect(items, func(trial []int) (ok, abort bool) {
			if ok = !slices.ContainsFunc(trial, isBad); ok {
				accepted = trial
			}
			return ok, false
		})
		if !complete || !slices.Equal(found, bad) || !slices.Equal(accepted, slices.DeleteFunc(items, isBad)) {
			t.Fatalf("found %v and accepted %d items", found, len(accepted))
		}
	})
}

func TestSiftGivesUp(t *testing.T) {
	trials := 0
	if _, complete := bisect(make([]int, 1000), func([]int) (ok, abort bool) {
		trials++
		return false, false
	}); complete || trials != maxTrials {
		t.Errorf("complete: %t after %d trials", complete, trials)
	}
}
