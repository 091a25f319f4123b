package gitsync_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestWhatCannotBeReadIsNotTakenForRemoved(t *testing.T) {
	sb, s := parallelSync(t)
	s.Push(files{
		"k8s/a.yaml": s.ConfigMap("a", "1"), "k8s/team/b.yaml": s.ConfigMap("b", "1"),
		"k8s/stray": gitserver.Symlink("nowhere"),
	})
	wantText(t, wantState(t, s.Configure(keys{"path": "k8s", "prune": "true"}), gitsync.ConfigChanged).Warnings,
		"k8s/stray is a link")
	mark := harness.Now()
	for entry, cause := range map[string]string{
		gitserver.Submodule: "team is a submodule", gitserver.Symlink("../moved"): "team is a link",
		gitserver.Symlink("../../outside"): "team is a link",
	} {
		s.Push(files{"k8s/a.yaml": s.ConfigMap("a", "2"), "k8s/team": entry})
		wantFailure(t, s.Run(), "ConfigMap "+s.Name+"/b is missing", cause)
	}
	// With no object left, each removal would need consent.
	s.Push(files{"k8s/team": gitserver.Submodule})
	wantFailure(t, s.Run(), "ConfigMap "+s.Name+"/b is missing", "team is a submodule")
	s.Push(files{"k8s": gitserver.Submodule})
	wantFailure(t, s.Run(), "k8s is a submodule")
	wantNoWrites(t, sb, mark, s)

	s.Push(files{"k8s/a.yaml": s.ConfigMap("a", "2"), "vendor": gitserver.Submodule})
	wantState(t, s.Run(), gitsync.ConfigChanged)
	wantValues(t, s, "a", "2", "b", "")
}

func TestAKindWithoutADryRunIsNotSentAsOne(t *testing.T) {
	sb, s := parallelSync(t)
	// This CRD stands in for OpenShift's ImageStreamTag API, which on 4.14 and 4.15 stores a dry run.
	definition := strings.NewReplacer("widgets", "imagestreamtags", "Widget", "ImageStreamTag").
		Replace(widgetDefinition("image.openshift.io"))
	sb.Apply(t, definition)
	s.Grant("tags", `- {apiGroups: [image.openshift.io], resources: [imagestreamtags], verbs: ["*"]}`)
	tag := func(fields string) files {
		return files{
			"a.yaml": fmt.Sprintf("{apiVersion: image.openshift.io/v1, kind: ImageStreamTag, metadata: {name: t, "+
				"namespace: %s}, tag: {%s}}", s.Name, fields),
		}
	}
	s.Push(tag("name: a, reference: true"))
	harness.Eventually(t, "the kind", func() error {
		_, err := sb.TryApply(t, strings.Replace(tag("")["a.yaml"], "name: t", "name: other", 1))
		return err
	})
	mark := harness.Now()
	wantState(t, s.Configure(keys{"path": ".", "check_mode": "true"}), gitsync.ConfigCheckFailed)
	if sent := sb.Requests(t, mark).By(s.User()).Where(func(r harness.Request) bool {
		return r.Verb == "patch"
	}); len(sent) > 0 {
		t.Errorf("a check sent:\n%s", sent)
	}
	wantState(t, s.Configure(keys{"check_mode": "false"}), gitsync.ConfigChanged)
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	s.Push(tag("name: a"))
	wantText(t, wantState(t, s.Run(), gitsync.ConfigChanged).ChangeRecord, "/tag/reference")
}
