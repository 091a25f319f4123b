package argocd

import (
	"context"
	"io/fs"
	"path"
	"regexp"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

var localDependency = regexp.MustCompile(`file://([^\s"',}]+)`)

// inputsDigest covers a directory, and whatever the kustomizations and charts in it reach.
func inputsDigest(ctx context.Context, env carrier.Env, t *tree.Tree, dir string) string {
	var digests []string
	seen := map[string]bool{dir: true}
	for todo := []string{dir}; len(todo) > 0; todo = todo[1:] {
		digests = append(digests, t.Digest(todo[0]))
		// The directory's digest covers what cannot be listed or read.
		_ = t.Walk(todo[0], func(name string, _ fs.DirEntry) error {
			if kustomize.IsFile(name) {
				digests = append(digests, kustomizationDigest(ctx, env, t, path.Dir(name)))
			}
			if base := path.Base(name); base != helm.ChartFile && base != "requirements.yaml" {
				return nil
			}
			data, _ := t.ReadFile(name)
			for _, match := range localDependency.FindAllSubmatch(data, -1) {
				if next := path.Join(path.Dir(name), string(match[1])); !seen[next] {
					seen[next], todo = true, append(todo, next)
				}
			}
			return nil
		})
	}
	return object.Digest(digests)
}

// kustomizationDigest covers the files that a kustomization reads.
func kustomizationDigest(ctx context.Context, env carrier.Env, t *tree.Tree, dir string) string {
	view, reads := t.Track()
	var contents []string
	add := func(data []byte) { contents = append(contents, object.Digest(data)) }
	if scanKustomization(ctx, env, view, dir, add) != nil {
		// The result is ignored and only its reads count, since the plugin may build what kustomize alone cannot.
		_, _ = env.Kustomize(ctx, view, dir, kustomize.Overrides{})
		return object.Digest(contents, reads.Digest())
	}
	return object.Digest(contents)
}

func scanKustomization(ctx context.Context, env carrier.Env, t *tree.Tree, dir string, visit func([]byte)) error {
	reach := kustomize.Remotes{Repository: env.Repository, Chart: env.Chart}
	return kustomize.Scan(ctx, t, dir, kustomize.Overrides{}, reach, visit)
}
