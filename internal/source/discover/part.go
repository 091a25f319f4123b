package discover

import (
	"maps"
	"path"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source"
)

// part is a kustomization, a chart, or the plain manifests of one directory.
type part struct {
	dir string
	// files are the manifests, or else the one file that makes the directory a build.
	files                []string
	isPlain, isComponent bool
	// inOverlay is set below a cluster's own kustomization. Such a part is a piece of that cluster, and not another.
	inOverlay bool
	// named is the cluster's name, if it comes from the part's files rather than from its directory.
	named []string

	// The remaining fields are set once the part has been surveyed.
	fault        error
	reads        []string
	delivers     bool
	destinations []string
	// carriers holds the files that have an Application or the like.
	carriers map[string]bool
	objects  map[object.ID]content
}

type content struct {
	digest   string
	harmless bool
}

// cluster returns the words that name the part's cluster, or nil.
func (p *part) cluster() []string {
	if p.named != nil {
		return p.named
	}
	return clusterOf(p.dir)
}

func (p *part) paths() []string {
	if p.isPlain {
		return p.files
	}
	return []string{p.dir}
}

func (p *part) recordSurvey(survey source.Survey, harmless func(object.Manifest) bool) {
	p.reads, p.delivers, p.destinations = survey.Files, survey.HasCarriers, survey.Destinations
	p.objects, p.carriers = map[object.ID]content{}, map[string]bool{}
	for _, obj := range survey.Objects {
		p.objects[obj.ID()] = content{object.Digest(p.objects[obj.ID()].digest, obj.Object), harmless(obj)}
		p.carriers[obj.File] = p.carriers[obj.File] || source.IsCarrier(obj)
	}
}

// mayAffectNodes reports whether a part holds anything that may affect nodes.
func (p *part) mayAffectNodes() bool {
	return p.delivers || slices.ContainsFunc(slices.Collect(maps.Values(p.objects)), func(c content) bool {
		return !c.harmless
	})
}

// merge adds another part's objects and destinations to p.
func (p *part) merge(other *part) {
	if p.objects == nil {
		p.objects = map[object.ID]content{}
	}
	maps.Copy(p.objects, other.objects)
	p.delivers = p.delivers || other.delivers
	p.destinations = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.destinations, other.destinations))))
}

// overlaps reports whether two parts share an object, as alternatives do. Namespaces are ignored: any part may add one.
func (p *part) overlaps(other *part) bool {
	for id := range other.objects {
		if _, both := p.objects[id]; both && id.Kind != "Namespace" {
			return true
		}
	}
	return false
}

// conflictsWith reports whether two parts disagree on an object that can affect nodes.
func (p *part) conflictsWith(other *part) bool {
	for id, theirs := range other.objects {
		if ours, both := p.objects[id]; both && ours.digest != theirs.digest && !ours.harmless &&
			id.Kind != "Namespace" {
			return true
		}
	}
	return false
}

// mergeIntoDirectories replaces parts by their common directory wherever reading that gives the same objects, so that
// files added to it later are planned too.
func (l *layout) mergeIntoDirectories(kept []*part) []*part {
	var all []*part
	for _, p := range kept {
		if slices.ContainsFunc(all, func(whole *part) bool { return whole.files == nil && within(p.dir, whole.dir) }) {
			continue
		}
		widest := p
		for dir := p.dir; ; dir = path.Dir(dir) {
			if whole := l.directoryAsPart(dir, kept); whole != nil {
				widest = whole
			}
			if dir == "." {
				break
			}
		}
		if widest != p {
			all = slices.DeleteFunc(all, func(earlier *part) bool { return within(earlier.dir, widest.dir) })
		}
		all = append(all, widest)
	}
	return all
}

// directoryAsPart returns a directory as one part, or nil if it may hold more than one cluster's objects.
func (l *layout) directoryAsPart(dir string, kept []*part) *part {
	whole, name := &part{dir: dir}, clusterOf(dir)
	hasOwn, hasBuilds := false, false
	for _, p := range l.parts {
		if !within(p.dir, dir) {
			continue
		}
		switch {
		case p.dir == dir && !p.isPlain:
			return nil
		case l.insideBuild(p, dir):
			continue
		case !slices.Equal(p.cluster(), name) && !isClusterDir(dir), isExample(p.dir), p.fault != nil:
			return nil
		case !slices.Contains(kept, p):
			// Flux delivers the directory that contains its bootstrap. Any other used part may go to another cluster.
			if !slices.ContainsFunc(kept, func(top *part) bool { return top.isFluxBootstrapFor(p, dir) }) {
				return nil
			}
		case whole.overlaps(p):
			return nil
		default:
			whole.merge(p)
		}
		hasOwn, hasBuilds = hasOwn || p.dir == dir, hasBuilds || !p.isPlain
	}
	if hasOwn && !hasBuilds || name != nil && (hasOwn || isClusterDir(dir)) ||
		dir != "." && !hasBuilds && !isListOfClusters(dir) {
		return whole
	}
	return nil
}

func (p *part) isFluxBootstrapFor(other *part, dir string) bool {
	return within(p.dir, dir) && isClusterDir(dir) && path.Base(p.dir) == "flux-system" &&
		slices.Contains(p.reads, other.files[0])
}

// insideBuild reports whether a part lies within a kustomization below dir, where reading dir stops.
func (l *layout) insideBuild(p *part, dir string) bool {
	for up := path.Dir(p.dir); up != dir && p.dir != dir; up = path.Dir(up) {
		if l.builds[up] {
			return l.used[p.dir]
		}
	}
	return false
}
