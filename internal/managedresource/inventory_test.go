package managedresource

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const versionOne = `{"version":1,"generation":2,"outputs":[{"apiVersion":"apps/v1",` +
	`"kind":"Deployment","namespace":"a","name":"b","uid":"1","origin":"created","managers":["m"]}],` +
	`"triggers":[{"name":"t","selector":"s","objects":["/a"]}]}`

func zipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(buffer.Bytes())
}

func TestInventoryOfVersionOneOpens(t *testing.T) {
	record := Record{"apps/v1", "Deployment", "a", "b", "1", Created, []string{"m"}}
	want := &Inventory{
		Outputs:  map[object.ID]Record{{Group: "apps", Kind: "Deployment", Namespace: "a", Name: "b"}: record},
		Triggers: map[string]Watched{"t": {"s", sets.New("/a")}}, Generation: 2,
	}
	got, err := ReadInventory(zipped(versionOne))
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAnInventoryThatCannotBeReadListsNothing(t *testing.T) {
	for text, want := range map[string]string{
		"plain text":            "cannot be read",
		zipped(versionOne)[:80]: "cannot be read",
		zipped(strings.Replace(versionOne, `"version":1`, `"version":2`, 1)):     "it has version 2",
		zipped(strings.Replace(versionOne, `"name":"b"`, `"name":"b/scale"`, 1)): "no valid name",
		zipped(strings.Replace(versionOne, `["m"]`, `[]`, 1)):                    "no field manager",
		zipped(`{"outputs":[` + strings.Repeat("{},", 1<<20) + `{}]}`):           "over its limit",
	} {
		if got, err := ReadInventory(text); err == nil || !strings.Contains(err.Error(), want) || len(got.Outputs) > 0 {
			t.Errorf("got %v, %v; want %q", got, err, want)
		}
	}
}

func TestAFullInventoryFitsUnlessItsNamesAreLong(t *testing.T) {
	for length, want := range map[int]error{8: nil, 32: ErrInventoryFull} {
		inventory, _ := ReadInventory("")
		inventory.Triggers["t"] = Watched{Keys: sets.New[string]()}
		for i := range MaxInventoryEntries {
			random := object.Digest(i)
			namespace := "team-" + random[32:32+length]
			record := Record{"v1", "ConfigMap", namespace, "a", types.UID(random[:32]), Created, []string{"m"}}
			inventory.Outputs[record.ID()] = record
			inventory.Triggers["t"].Keys.Insert("/" + record.Namespace)
		}
		var status v1alpha1.ManagedResourceStatus
		if err := inventory.WriteToStatus(&status); !errors.Is(err, want) {
			t.Fatalf("names with %d random characters: %v", length, err)
		} else if err != nil {
			continue
		}
		if read, err := ReadInventory(status.Inventory); err != nil || len(read.Outputs) != status.OutputCount {
			t.Errorf("%d of %d outputs came back: %v", len(read.Outputs), status.OutputCount, err)
		}
	}
}

func FuzzInventory(f *testing.F) {
	f.Add(versionOne)
	f.Fuzz(func(t *testing.T, text string) {
		inventory, _ := ReadInventory(zipped(text))
		var first, second v1alpha1.ManagedResourceStatus
		if inventory.WriteToStatus(&first) != nil {
			return
		}
		again, err := ReadInventory(first.Inventory)
		if err = errors.Join(err, again.WriteToStatus(&second)); err != nil || !cmp.Equal(first, second) {
			t.Errorf("it does not come back the same: %v", err)
		}
	})
}

func TestAQuotedLineSpellsOutNoSecret(t *testing.T) {
	for template, want := range map[string]string{
		"{ kind: 'ConfigMap',\n  data: { a: 'plain' + b } }":  "data: { a: 'plain' + b } }",
		"{ kind: 'Secret',\n  local a = 'it\\'s' + b + \"x\"": "local a = '***' + b + '***'",
	} {
		want = "failed\nLine 2 of spec.template: " + want + "\n\ttemplate:2:22-23"
		if got := QuoteLine("failed\n\ttemplate:2:22-23", template); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzLocateError(f *testing.F) {
	f.Add("spec:\n  template: |\n    a\n    b\n", 2)
	f.Add("spec: {template: \"a\\nb\"}", 0)
	f.Fuzz(func(t *testing.T, text string, line int) {
		file, err := Parse("file", []byte(text), "")
		if err != nil {
			return
		}
		message := fmt.Sprintf("template:%d:1", line)
		blamed := file.LocateError(fmt.Errorf("%s %w", message, ErrEmptyTemplate), Files{})
		if !strings.HasPrefix(blamed.Error(), "file") {
			t.Errorf("got %v", blamed)
		}
		if quoted := QuoteLine(message, text); !strings.HasPrefix(quoted, message) {
			t.Errorf("got %q", quoted)
		}
	})
}
