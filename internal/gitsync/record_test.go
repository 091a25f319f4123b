package gitsync

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

func creation(apiVersion, kind, name, value string) converge.Change {
	o := parseObject(apiVersion, kind, "")
	o.SetName(name)
	o.Object["data"] = map[string]any{"key": value}
	return converge.Change{Action: "apply", Ref: converge.Ref{GVK: o.GroupVersionKind(), Name: name}, After: o}
}

func entriesOf(t *testing.T, record string) (entries []recordEntry) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(record)); ; {
		var entry recordEntry
		if err := decoder.Decode(&entry); errors.Is(err, io.EOF) {
			return entries
		} else if err != nil {
			t.Fatalf("the record is not YAML: %v\n%.2000s", err, record)
		}
		entries = append(entries, entry)
	}
}

func TestRecord(t *testing.T) {
	got := Record(time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), []converge.Change{
		creation("v1", "Secret", "db", "hidden"),
		{Action: "command", Command: "oc create serviceaccount bot -n shop"},
	})
	want := `# Ansible run started at 2026-01-02T03:04:05.000006Z
---
action: apply
kind: Secret
name: db
namespace: None
---
action: command
command: oc create serviceaccount bot -n shop
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestRecordIsCappedAndSaysSo(t *testing.T) {
	for _, tc := range []struct{ count, size int }{{1, 1 << 20}, {200, 4 << 10}, {MaxObjects, 10}} {
		changes := make([]converge.Change, tc.count)
		for i := range changes {
			changes[i] = creation("v1", "ConfigMap", fmt.Sprint("c", i), strings.Repeat("x", tc.size))
		}
		record := Record(time.Now(), changes)
		entries, brief := entriesOf(t, record), 0
		for _, entry := range entries {
			if entry.Resource == "" {
				brief++
			}
		}
		want := fmt.Sprintf("# Left out for size: %d of %d changes, and the patch or resource of %d more.\n",
			tc.count-len(entries), tc.count, brief)
		if len(record) > MaxRecord || len(entries) < min(tc.count, 3000) || !strings.HasSuffix(record, want) {
			t.Errorf("%+v: %d bytes and %d entries, ending %q; want %q", tc, len(record), len(entries),
				record[len(record)-100:], want)
		}
	}
}

func FuzzRecordKeepsTextAsText(f *testing.F) {
	f.Add("a\n---\naction: delete", "\x1b[2J\u0085---\u202e")
	f.Add("https://user:password@example.com", "")
	f.Fuzz(func(t *testing.T, name, value string) {
		record := Record(time.Now(), []converge.Change{
			creation("v1", "ConfigMap", name, value), {Action: "command", Command: "oc " + name},
		})
		entries := entriesOf(t, record)
		if len(name) < 1000 &&
			(len(entries) != 2 || entries[0].Name != safetext.Line(name) ||
				entries[1].Command != safetext.Line(mask.Text("oc "+name)) ||
				strings.ContainsAny(record, "\x1b\r\u202e")) {
			t.Errorf("got %q", record)
		}
	})
}
