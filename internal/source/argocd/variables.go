package argocd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// placeholderCommit replaces the hash of the synced commit, which is not known before the merge.
const placeholderCommit = "dacafe7b5e1d0c0ffee5eed0fdecade0facade01"

// expand replaces the build variables in a setting. As in Argo CD, unknown variables become empty.
func (r *rendering) expand(text string) string {
	return os.Expand(text, func(name string) string {
		r.expanded[name] = r.variable(name)
		return r.expanded[name]
	})
}

func (r *rendering) variable(name string) string {
	commit := placeholderCommit
	if r.Chart != "" {
		commit = r.TargetRevision
	}
	return map[string]string{
		"$":                                 "$",
		"ARGOCD_APP_NAME":                   r.app.GetName(),
		"ARGOCD_APP_NAMESPACE":              r.app.spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           r.app.spec.Project,
		"ARGOCD_APP_REVISION":               commit,
		"ARGOCD_APP_REVISION_SHORT":         commit[:min(len(commit), 7)],
		"ARGOCD_APP_REVISION_SHORT_8":       commit[:min(len(commit), 8)],
		"ARGOCD_APP_SOURCE_REPO_URL":        r.RepoURL,
		"ARGOCD_APP_SOURCE_PATH":            r.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": r.TargetRevision,
	}[name]
}

// handleRevisionVariable processes the objects that contain the commit's hash. A child Application pinned to the hash
// gets its parent's revision. Any other object changes with every commit, and becomes an unseen part.
func (r *rendering) handleRevisionVariable(out *manifest.Output) error {
	if r.expanded["ARGOCD_APP_REVISION"]+r.expanded["ARGOCD_APP_REVISION_SHORT"]+
		r.expanded["ARGOCD_APP_REVISION_SHORT_8"] == "" {
		return nil
	}
	for _, obj := range out.Objects {
		if !isCarrier(obj) {
			continue
		}
		for _, hash := range []string{placeholderCommit, placeholderCommit[:8], placeholderCommit[:7]} {
			revision, _ := json.Marshal(cmp.Or(r.TargetRevision, "HEAD"))
			if err := obj.UnmarshalJSON(bytes.ReplaceAll(jsonOf(obj), []byte(`"`+hash+`"`), revision)); err != nil {
				return err
			}
		}
	}
	out.Hide(func(obj object.Manifest) string {
		if isCarrier(obj) || !bytes.Contains(jsonOf(obj), []byte(placeholderCommit[:7])) {
			return ""
		}
		return "it holds $ARGOCD_APP_REVISION, and so changes with every commit; take that out"
	}, r.tree.Digest("."))
	return nil
}

// jsonOf returns an object's text, to search in.
func jsonOf(obj object.Manifest) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(obj.Object) // it was decoded from JSON or YAML
	return text.Bytes()
}
