package argocd_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/cli/argocd"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const refreshAnnotation = "argocd.argoproj.io/refresh"

// mode is how an Application compares and applies. The zero value is what daytwo argocd prints unasked.
type mode struct{ localDiff, clientSide bool }

var modes = map[string]mode{
	"printed": {},
	"local":   {localDiff: true},
	"plain":   {clientSide: true},
	"oldest":  {clientSide: true, localDiff: true},
}

// application has a repository of its own. Its objects have its name, alone or before a hyphen.
type application struct {
	argoCD
	t      *testing.T
	name   string
	repo   gitserver.TestRepo
	commit string
}

// deliver commits the files, and applies the Application that daytwo prints for them.
func (a argoCD) deliver(t *testing.T, name string, m mode, files gitserver.Files) *application {
	t.Helper()
	app := &application{argoCD: a, t: t, name: name, repo: a.git.TestRepo(t, name)}
	app.commit = app.repo.Push(files)
	args := []string{
		"argocd", harness.WriteFiles(t, files), "-o", "json",
		"--name", name, "--repo", app.repo.URL("http"), "--path", ".",
	}
	if m.localDiff {
		args = append(args, "--ignore-differences")
	}
	text := a.Run(t, args...).Expect(t, 0).Stdout
	if m.clientSide {
		var printed argocd.Application
		harness.Must(t, json.Unmarshal([]byte(text), &printed))
		policy := &printed.Spec.SyncPolicy
		policy.SyncOptions = slices.DeleteFunc(policy.SyncOptions, func(o string) bool {
			return o == "ServerSideApply=true"
		})
		edited, err := json.Marshal(printed)
		harness.Must(t, err)
		text = string(edited)
	}
	a.Apply(t, text)
	return app
}

func (a *application) object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion("argoproj.io/v1alpha1")
	obj.SetKind("Application")
	obj.SetNamespace(namespace)
	obj.SetName(a.name)
	return obj
}

// state is the part of a live Application that the tests read.
type state struct {
	Metadata  metav1.ObjectMeta
	Operation *struct{}
	Status    struct {
		Sync           struct{ Status, Revision string }
		Health         struct{ Status string }
		Conditions     []struct{ Type, Message string }
		OperationState struct{ Phase, Message string }
		Resources      []struct {
			Kind, Name, Status string
			Health             struct{ Status, Message string }
		}
	}
}

func (s state) health(kind, name string) string {
	for _, r := range s.Status.Resources {
		if r.Kind == kind && r.Name == name {
			return r.Health.Status
		}
	}
	return ""
}

func (a *application) await(what string, done func(state) bool) state {
	a.t.Helper()
	var s state
	harness.Eventually(a.t, "the Application "+what, func() error {
		text, err := harness.Get(a.t, a.Sandbox, a.object()).MarshalJSON()
		harness.Must(a.t, err)
		s = state{}
		if harness.Must(a.t, json.Unmarshal(text, &s)); !done(s) {
			return fmt.Errorf("it has %+v", s.Status)
		}
		return nil
	})
	return s
}

// refresh has Argo CD fetch and compare afresh, as a forge's webhook does.
func (a *application) refresh() state {
	a.t.Helper()
	a.Patch(a.t, a.object(), "metadata: {annotations: {"+refreshAnnotation+": normal}}")
	return a.await("to be refreshed", func(s state) bool {
		pending := s.Metadata.Annotations[refreshAnnotation] != ""
		if pending {
			// Argo CD writes the reply to its own last patch into its cache, even over a newer version. It then misses
			// the request until the Application changes again.
			a.Patch(a.t, a.object(), fmt.Sprintf("metadata: {labels: {seen: %q}}", s.Metadata.ResourceVersion))
		}
		return !pending
	})
}

func (a *application) push(files gitserver.Files) {
	a.t.Helper()
	a.commit = a.repo.Push(files)
	a.refresh()
}

func (a *application) awaitSynced(health string) {
	a.t.Helper()
	a.await("to be Synced and "+health, func(s state) bool {
		return s.Operation == nil && s.Status.Sync.Revision == a.commit && s.Status.Sync.Status == "Synced" &&
			s.Status.Health.Status == health
	})
}

func (a *application) awaitHealth(kind, name, health string) {
	a.t.Helper()
	a.await(fmt.Sprintf("to show %s %s as %s", kind, name, health), func(s state) bool {
		return s.health(kind, name) == health
	})
}

// awaitWave waits until the sync itself says that the next wave waits for that object.
func (a *application) awaitWave(kind, name string) {
	a.t.Helper()
	a.await(fmt.Sprintf("to wait for %s %s", kind, name), func(s state) bool {
		message := s.Status.OperationState.Message
		return strings.HasPrefix(message, "waiting for healthy state of ") && strings.Contains(message, kind+"/"+name)
	})
}

// writes returns what Argo CD has written to the Application's objects since a mark.
func (a *application) writes(since harness.Mark) harness.Requests {
	return a.Writes(a.t, since, a.user).Where(func(r harness.Request) bool {
		return r.Namespace != namespace && (r.Name == a.name || strings.HasPrefix(r.Name, a.name+"-"))
	})
}

// rests waits for that health. Argo CD must then find no drift and write nothing, however often it looks, for longer
// than it waits between attempts to heal.
func (a *application) rests(health string) {
	a.t.Helper()
	a.awaitSynced(health)
	mark := harness.Now()
	harness.Consistently(a.t, 2*time.Second, "the Application's rest", func() error {
		if s, writes := a.refresh(), a.writes(mark); s.Status.Sync.Status != "Synced" || len(writes) > 0 {
			return fmt.Errorf("it has %+v, after the writes\n%s", s.Status, writes)
		}
		return nil
	})
}

// syncByHand pushes the files and syncs them once, without the retries of an automated sync. It returns how that ended.
func (a *application) syncByHand(files gitserver.Files) (phase, message string) {
	a.t.Helper()
	a.Patch(a.t, a.object(), "spec: {syncPolicy: {automated: null}}")
	a.push(files)
	live := harness.Get(a.t, a.Sandbox, a.object())
	options, _, err := unstructured.NestedStringSlice(live.Object, "spec", "syncPolicy", "syncOptions")
	harness.Must(a.t, err)
	const request = "{operation: {sync: {revision: %q, syncOptions: [%s]}}, status: {operationState: null}}"
	a.Patch(a.t, live, fmt.Sprintf(request, a.commit, strings.Join(options, ", ")))
	s := a.await("to end its sync", func(s state) bool {
		return s.Operation == nil && s.Status.OperationState.Phase != ""
	})
	return s.Status.OperationState.Phase, s.Status.OperationState.Message
}
