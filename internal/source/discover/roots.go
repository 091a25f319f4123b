package discover

import (
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// splitByRootApplication splits a directory that has a root Application for each cluster, such as bootstrap/prod.yaml
// and bootstrap/lab.yaml. It looks for Applications that cannot share a cluster: two with the same name, or two with
// the same destination and the directories of different clusters. objects are the objects in the part's files.
func splitByRootApplication(whole *part, objects []object.Manifest) []*part {
	if clusterOf(whole.dir) != nil {
		return []*part{whole}
	}
	// On one cluster, a place can have only one claimant. Competing claimants belong to different clusters.
	type place struct {
		id                       object.ID
		destination, application string
	}
	claims, named := map[place]map[string]bool{}, map[string][]string{}
	claim := func(at place, claimant string) {
		if claims[at] == nil {
			claims[at] = map[string]bool{}
		}
		claims[at][claimant] = true
	}
	for _, obj := range objects {
		if obj.GetKind() != "Application" {
			continue
		}
		to := object.StringAt(obj.Object, "spec", "destination", "name") +
			object.StringAt(obj.Object, "spec", "destination", "server")
		eachArgoSource(obj.Object["spec"], func(_, dir string) {
			if dir = path.Clean("./" + dir); clusterOf(dir) != nil && !isShared(dir) {
				if named[obj.File] == nil {
					named[obj.File] = clusterOf(dir)
				}
				// Some of a cluster's applications may lie below its directory.
				claim(place{destination: to, application: applicationOf(dir)}, clusterOf(dir)[0])
			}
		})
		claim(place{id: obj.ID()}, obj.File)
	}
	split := false
	for at, claimants := range claims {
		for claimant := range claimants {
			if split = split || len(claimants) > 1; len(claimants) > 1 && at.id.Kind != "" && named[claimant] == nil {
				named[claimant] = []string{strings.TrimSuffix(path.Base(claimant), path.Ext(claimant))}
			}
		}
	}
	if !split {
		return []*part{whole}
	}
	var parts []*part
	for _, file := range whole.files {
		i := slices.IndexFunc(parts, func(p *part) bool { return named[file] == nil && p.named == nil })
		if i < 0 {
			i, parts = len(parts), append(parts, &part{dir: whole.dir, isPlain: true, named: named[file]})
		}
		parts[i].files = append(parts[i].files, file)
	}
	return parts
}
