package gitsync_test

import (
	"fmt"
	"maps"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func withData(s *gitsynctest.Sync, name, data string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {%s}}\n",
		name, s.Name, data)
}

func wantData(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, name string, want map[string]string) {
	t.Helper()
	if got := harness.Get(t, sb, s.Synced(name)).Data; !maps.Equal(got, want) {
		t.Fatalf("ConfigMap %s holds %v, want %v", name, got, want)
	}
}

func TestConfigurationsLeaveEachOthersFieldsAlone(t *testing.T) {
	t.Parallel()
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			sb, s := parallelSync(t)
			neighbour := gitsynctest.New(t, sb)
			neighbour.Bind(s.Name, "admin")
			s.Push(layout.files(withData(s, "shared", "a: own, b: own")))
			s.Configure(layout.keys)
			neighbour.Push(layout.files(withData(s, "shared", "c: theirs")))
			mark := harness.Now()
			wantState(t, neighbour.Configure(layout.keys), gitsync.ConfigChanged)
			wantState(t, s.Run(), gitsync.ConfigProvisioned)
			wantNoWrites(t, sb, mark, s)

			s.Push(layout.files(withData(s, "shared", "a: own")))
			wantState(t, s.Run(), gitsync.ConfigChanged)
			wantState(t, neighbour.Run(), gitsync.ConfigProvisioned)
			wantData(t, sb, s, "shared", map[string]string{"a": "own", "c": "theirs"})
		})
	}
}

func TestAConfigurationTakesOverFromItsPredecessors(t *testing.T) {
	sb, s := parallelSync(t)
	// The first release used one field manager for everything. A deleted configuration has left its own field manager
	// behind.
	for name, manager := range map[string]string{
		"edited": "daytwo-gitsync", "same": "daytwo-gitsync", "renamed": gitsync.ManagerOf(s.Namespace, "gone"),
	} {
		o := harness.Objects(t, withData(s, name, "a: git, b: git"))[0]
		harness.Must(t,
			sb.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(o), client.FieldOwner(manager)))
		sb.Patch(t, o, "data: {c: by hand}")
	}
	// A field that is removed from the files is removed from the object, even if oc apply set it first.
	harness.Must(t,
		sb.Client.Create(t.Context(), harness.Objects(t, withData(s, "adopted", "a: git, b: git, c: by hand"))[0],
			client.FieldOwner("kubectl-client-side-apply")))
	without := map[string]string{"a": "git", "c": "by hand"}
	s.Push(files{
		"a.yaml": withData(s, "edited", "a: git") + withData(s, "same", "a: git, b: git") + withData(s,
			"renamed", "a: git") +
			withData(s, "adopted", "a: git, b: git"),
	})
	mark := harness.Now()
	wantText(t, wantState(t, s.Configure(keys{"path": ".", "check_mode": "true"}),
		gitsync.ConfigCheckFailed).ChangeRecord, "name: edited", "name: renamed")
	wantNoWrites(t, sb, mark, s)

	wantState(t, s.Configure(keys{"check_mode": "false"}), gitsync.ConfigChanged)
	wantData(t, sb, s, "edited", without)
	wantData(t, sb, s, "renamed", without)
	for _, name := range []string{"edited", "same", "renamed"} {
		entries := harness.Get(t, sb, s.Synced(name)).ManagedFields
		if own := gitsync.ManagerOf(s.Namespace, s.Name); len(entries) != 2 ||
			entries[0].Manager != own && entries[1].Manager != own {
			t.Errorf("%s is owned by %v", name, entries)
		}
	}
	mark = harness.Now()
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	wantNoWrites(t, sb, mark, s)

	// daytwo sync uses the configuration's field manager, so it shows the fields that would be removed.
	next := files{"a.yaml": withData(s, "same", "a: git") + withData(s, "adopted", "a: git")}
	wantText(t, sb.Run(t, "sync", "--dir", harness.WriteFiles(t, next), "--path", ".", "--check").Expect(t, 2).Stdout,
		"-  b: git")
	s.Push(next)
	wantState(t, s.Run(), gitsync.ConfigChanged)
	wantData(t, sb, s, "same", without)
	wantData(t, sb, s, "adopted", without)
}
