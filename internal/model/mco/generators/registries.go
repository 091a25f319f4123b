package generators

import (
	"cmp"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// SearchRegistries is the file that the Image's containerRuntimeSearchRegistries go into.
	SearchRegistries = "/etc/containers/registries.conf.d/01-image-searchRegistries.conf"
	// defaultReleaseRepo is the repository of the release image, unless the cluster is known to use another.
	defaultReleaseRepo = "quay.io/openshift-release-dev/ocp-release"
	// defaultComponentsRepo is the repository of the component images of such an OpenShift 4 release.
	defaultComponentsRepo = "quay.io/openshift-release-dev/ocp-v4.0-art-dev"
)

var policyKinds = []string{"ClusterImagePolicy", "ImagePolicy"}

// registrySync models one sync by the MCO of all the inputs of 99-<pool>-generated-registries.
type registrySync struct {
	*model
	sources configv1.RegistrySources
	table   *registryTable
	// blocked holds the scopes that registries.conf blocks. rejected and allowed hold those of policy.json.
	blocked, rejected, allowed []string
	// faults holds the reasons why the run fails, and so writes nothing at all.
	faults []Note
}

func (m *model) registries() {
	image := clusterID("Image")
	s := &registrySync{model: m, sources: specOf[configv1.ImageSpec](m, m.objects[image]).RegistrySources}
	var rules []mirrorRule
	for _, obj := range m.ofKinds(mirrorKinds...) {
		rules = append(rules, specOf[mirrorSpec](m, obj).rules(IDOf(obj))...)
	}
	s.checkMirrors(rules)
	s.table = newRegistryTable(rules)
	s.exemptRelease()
	s.checkSources()
	if scope := s.table.restrict(s.sources.InsecureRegistries, s.blocked); scope != "" {
		s.fail(image, "names %s, which lies within a mirrored wildcard; give it mirrors of its own", scope)
	}
	files := s.signaturePolicies()
	var fatal Note
	if search := s.sources.ContainerRuntimeSearchRegistries; len(search) > 0 {
		files[SearchRegistries] = file{text: predict(search)}
		if i := slices.IndexFunc(search, func(name string) bool { return !IsHost(name) }); i >= 0 {
			fatal = note(image, "keeps CRI-O from starting: %q in containerRuntimeSearchRegistries must be "+
				"host[:port], without a scheme or path", search[i])
		}
	}
	conf := &registriesConf{
		entries: s.table.entries,
		written: s.sources.InsecureRegistries != nil || len(s.blocked) > 0 || len(m.ofKinds(mirrorKinds...)) > 0,
	}
	ids := []object.ID{image}
	for _, obj := range m.ofKinds(slices.Concat(mirrorKinds, policyKinds)...) {
		ids = append(ids, IDOf(obj))
	}
	for _, pool := range m.builtIn() {
		d := m.draft("99-"+pool+"-generated-registries", pool, ids...)
		d.stock, d.files, d.registries, d.stuck = true, files, conf, len(s.faults) > 0
		d.fatal = fatal
	}
	for _, fault := range s.faults {
		fault.Message += ". Until then the Machine Config Operator applies no change to mirrors, " +
			"registries or image policies"
		m.stuck = append(m.stuck, conditionalNote{Note: fault, about: ids})
	}
}

// registriesConf is the registries.conf that the objects generate.
type registriesConf struct {
	// written is false if the MCO generates no file, so that the template's file applies.
	written bool
	entries []mco.Registry
}

// ofKinds returns the objects kind by kind, then by name.
func (m *model) ofKinds(kinds ...string) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, kind := range kinds {
		objects = append(objects, slices.SortedFunc(slices.Values(m.byKind[kind]), byName)...)
	}
	return objects
}

func (s *registrySync) fail(id object.ID, format string, args ...any) {
	s.faults = append(s.faults, note(id, format, args...))
}

func (s *registrySync) checkMirrors(rules []mirrorRule) {
	first := map[string]mirrorRule{}
	for _, rule := range rules {
		if err := rule.checkNames(); err != nil {
			s.fail(rule.id, "cannot be used: %v", err)
		}
		if rule.blocksSource() && slices.Contains(rule.Mirrors, rule.Source) {
			s.fail(rule.id, "lists %s as its own mirror, against its mirrorSourcePolicy; take that mirror out",
				rule.Source)
		}
		other, seen := first[rule.Source]
		if !seen {
			first[rule.Source] = rule
		} else if other.blocksSource() != rule.blocksSource() {
			if s.past != nil && s.specChanged(other.id) {
				rule, other = other, rule
			}
			s.fail(rule.id, "and %s differ in the mirrorSourcePolicy for %s; give both the same", other.id, rule.Source)
		}
	}
}

func (s *registrySync) checkSources() {
	image := clusterID("Image")
	if len(s.sources.AllowedRegistries) > 0 && len(s.rejected) > 0 && !slices.Equal(s.allowed, []string{s.release()}) {
		s.fail(image, "sets both allowedRegistries and blockedRegistries; take one out")
	}
	for _, scope := range slices.Concat(s.sources.InsecureRegistries, s.blocked, s.allowed) {
		if scope == "" ||
			strings.Contains(scope, "*") && (!isWildcard(scope) || strings.ContainsAny(scope[2:], "/@:*")) {
			s.fail(image, "lists the registry %q; write a wildcard as *.example.com, without a port or path", scope)
		}
	}
	needed := []string{s.release()}
	if needed[0] == defaultReleaseRepo && !s.in.Version.AtLeast(5, 0) {
		needed = append(needed, defaultComponentsRepo)
		for _, scope := range s.sources.BlockedRegistries {
			if slices.Contains(enclosing(defaultComponentsRepo), scope) &&
				!slices.Contains(enclosing(defaultReleaseRepo), scope) {
				s.warn(codeReleaseRejected, image,
					"blocks %s, so nodes can no longer pull OpenShift's own images, mirrored or not; take it out",
					scope)
			}
		}
	}
	allowed := sets.New(s.sources.AllowedRegistries...)
	if needed = slices.DeleteFunc(needed, func(name string) bool { return within(name, allowed) }); len(allowed) > 0 &&
		len(needed) > 0 {
		s.warn(codeReleaseRejected, image, "leaves %s out of allowedRegistries, so nodes can no longer pull "+
			"OpenShift's own images, mirrored or not; add it",
			strings.Join(needed, " and "))
	}
}

// release returns the repository of the cluster's release image.
func (m *model) release() string {
	name, _, _ := strings.Cut(cmp.Or(m.in.ReleaseImage, defaultReleaseRepo), "@")
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		return name[:i]
	}
	return name
}

// exemptRelease splits blockedRegistries into blocked, rejected and allowed scopes. The MCO blocks the release's own
// repository only if it is mirrored.
func (s *registrySync) exemptRelease() {
	image, release, blocked := clusterID("Image"), s.release(), sets.New(s.sources.BlockedRegistries...)
	mirrored := slices.ContainsFunc(s.table.mirrorsOf(release), func(mirror mco.Mirror) bool {
		return mirror.PullFromMirror == mco.DigestOnly && !within(mirror.Location, blocked)
	})
	for _, scope := range s.sources.BlockedRegistries {
		switch {
		case !slices.Contains(enclosing(release), scope):
			s.blocked, s.rejected = append(s.blocked, scope), append(s.rejected, scope)
		case mirrored:
			s.blocked, s.allowed = append(s.blocked, scope), append(s.allowed, release)
			if scope != release {
				s.rejected = append(s.rejected, scope)
			}
		case s.in.Assumed:
			s.markUnknown(image, "blocks %s, which has OpenShift's own images. If the cluster mirrors those, "+
				"its nodes drain; if not, the entry is dropped in silence. "+
				"Add the mirror set to the files, or give a snapshot", scope)
		default:
			s.warn(codeDroppedSetting, image,
				"blocks %s, which is dropped in silence, as the release comes from there; mirror %s first",
				scope, release)
		}
	}
	s.allowed = append(s.allowed, s.sources.AllowedRegistries...)
}
