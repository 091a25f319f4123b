package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Origin is where a difference came from. What is not known is left out, and Text says why.
type Origin struct {
	// Text is the whole origin in words, as in "from MachineConfig 99-chrony, applied by oc apply at 2026-03-01 11:02
	// UTC".
	Text string `json:"text"`
	// Object is such as "KubeletConfig max-pods", and Via the MachineConfig that OpenShift wrote for it.
	Object string `json:"object,omitempty"`
	Via    string `json:"via,omitempty"`
	// Manager is the field manager that applied it: a program, and not a user.
	Manager   string              `json:"manager,omitempty"`
	AppliedAt time.Time           `json:"appliedAt,omitzero"`
	Deliverer *evidence.Deliverer `json:"deliverer,omitempty"`
	// Commit is the one that was being synced at that time, or for Flux the newest with the same objects. User started
	// the sync.
	Commit string `json:"commit,omitempty"`
	User   string `json:"user,omitempty"`
}

const (
	releaseAnnotation = "machineconfiguration.openshift.io/release-image-version"
	// clockSlack allows for times in whole seconds, from different machines.
	clockSlack = 2 * time.Second
)

// tracer finds the origins of one rollout's differences. A rendered config lists no sources, so it uses the objects as
// they are now. They are evidence for a subject only if they still give it the same value.
type tracer struct {
	*index
	pool       *mcfgv1.MachineConfigPool
	prev, next *mcfgv1.MachineConfig
	present    *mco.Config
	// changedSince holds the subjects that have changed again since the rollout.
	changedSince map[mco.Subject]bool
	// from and to bound the time in which the cause was written.
	from, to time.Time
}

func (q *index) newTracer(pool *mcfgv1.MachineConfigPool, r Rollout) *tracer {
	t := &tracer{
		index: q, pool: pool, prev: q.configs[r.From[0]], next: q.configs[r.To], present: q.render(pool).config,
		changedSince: map[mco.Subject]bool{},
	}
	t.from, t.to = t.prev.CreationTimestamp.Time, t.next.CreationTimestamp.Time
	if r.Revert {
		if t.to = r.Started; t.to.IsZero() {
			t.to = q.Now
		}
	}
	if t.present != nil {
		for _, change := range mco.Diff(q.load(r.To), t.present) {
			t.changedSince[change.Subject] = true
		}
	}
	return t
}

// trace returns the origins of a difference. recorded names the objects that the operator recorded as its cause.
func (t *tracer) trace(subject mco.Subject, recorded []string) []Origin {
	lost := func(why string) []Origin {
		if len(recorded) == 0 {
			return []Origin{{Text: why}}
		}
		var origins []Origin
		for _, object := range recorded {
			origins = append(origins, Origin{
				Object: object,
				Text:   "from " + object + ", by the operator's record; nothing says any more who applied it",
			})
		}
		return origins
	}
	switch {
	case !t.wasRead("MachineConfig"):
		return lost("not all MachineConfigs could be read, so nothing shows which object brought it")
	case t.present == nil:
		return lost("the pool's configs do not render now, so they do not show which object brought it")
	case t.changedSince[subject]:
		return lost("it has changed again since, so nothing shows which object brought it")
	}
	names := t.present.Origins(subject)
	// For a file, the last config's contents win. All other subjects are merged from every config.
	if subject.Kind == mco.KindFile {
		names = names[max(len(names)-1, 0):]
	}
	written := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !t.writtenSince("MachineConfig", t.configs[name])
	})
	if len(written) == 0 {
		return lost(t.deletion(names))
	}
	last := written[len(written)-1]
	if written = slices.DeleteFunc(written, func(name string) bool {
		return t.configs[name].CreationTimestamp.After(t.to.Add(clockSlack))
	}); len(written) == 0 {
		return lost("MachineConfig " + last +
			" sets it now, but was created later, so nothing shows which object brought it")
	}
	var origins []Origin
	for _, name := range written {
		origins = append(origins, t.sourcesOf(t.configs[name], subject)...)
	}
	return origins
}

// writtenSince reports whether an object may have changed after the earlier config was rendered.
func (t *tracer) writtenSince(kind string, obj metav1.Object) bool {
	write := t.lastWrite(kind, obj, evidence.Content)
	return write.Manager == "" || !write.Time.Before(t.from)
}

// deletion describes a difference that no present config explains, and that probably comes from a deletion.
func (t *tracer) deletion(setBy []string) string {
	text := "no MachineConfig sets it now"
	if len(setBy) > 0 {
		text = "MachineConfig " + setBy[len(setBy)-1] + " sets it, and has not changed"
	}
	was, is := t.pool.Status.Configuration, t.pool.Spec.Configuration
	var left []string
	for _, source := range was.Source {
		if !slices.ContainsFunc(is.Source, func(s corev1.ObjectReference) bool { return s.Name == source.Name }) {
			left = append(left, source.Name)
		}
	}
	if was.Name == t.prev.Name && is.Name == t.next.Name && len(left) > 0 {
		return fmt.Sprintf("%s; with this rollout %s left the pool", text, safetext.List(left, listed))
	}
	return text + "; what was deleted from a config, or with one, leaves no trace"
}

// sourceKinds returns the kinds from which OpenShift writes a subject into a config that has no owner.
func sourceKinds(subject mco.Subject) []string {
	switch name := subject.Name; {
	case name == mco.RegistriesConf, name == mco.ImagePolicy, strings.HasPrefix(name, mco.RegistriesDir),
		strings.HasPrefix(name, mco.CRIOPolicyDir):
		return []string{
			"ImageDigestMirrorSet", "ImageTagMirrorSet", "ImageContentSourcePolicy", "Image", "ClusterImagePolicy",
			"ImagePolicy",
		}
	case name == mco.KubeletConf:
		return []string{"FeatureGate", "APIServer", "Node"}
	case name == mco.UserCABundle:
		return []string{"ConfigMap", "Proxy"}
	case name == "/etc/mco/proxy.env", subject.Kind == mco.KindUnit:
		return []string{"Proxy"}
	}
	return nil
}

// sourcesOf returns the origin of a MachineConfig: itself, or the objects from which OpenShift generates it.
func (t *tracer) sourcesOf(config *mcfgv1.MachineConfig, subject mco.Subject) []Origin {
	owner := t.generatorOf(config)
	if owner == nil && !mco.IsGenerated(config) {
		return []Origin{t.origin("MachineConfig", config, "", t.to)}
	}
	if owner != nil && t.writtenSince(owner.GetKind(), owner) {
		return []Origin{t.origin(owner.GetKind(), owner, config.Name, t.to)}
	}
	var origins []Origin
	for i := range t.State.Generators {
		obj := &t.State.Generators[i]
		if write := t.lastWrite(obj.GetKind(), obj, evidence.Content); slices.Contains(sourceKinds(subject),
			obj.GetKind()) && write.Time.After(t.from) && !write.Time.After(t.to) {
			origins = append(origins, t.origin(obj.GetKind(), obj, config.Name, t.to))
		}
	}
	own := Origin{Object: "MachineConfig " + config.Name}
	switch was, is := t.prev.Annotations[releaseAnnotation], t.next.Annotations[releaseAnnotation]; {
	case was != is && was != "" && is != "":
		own.Text = fmt.Sprintf("from MachineConfig %s, which OpenShift wrote anew in the upgrade from %s to %s",
			config.Name, was, is)
	case len(origins) > 0:
		return origins
	case subject.Name == mco.PullSecret:
		own = Origin{
			Object: "Secret openshift-config/pull-secret", Via: config.Name,
			Text: "from Secret openshift-config/pull-secret, which daytwo does not read",
		}
	default:
		own.Text = "from MachineConfig " + config.Name + ", which OpenShift writes; nothing shows what made it do so"
	}
	return append(origins, own)
}

// generatorOf returns the object, such as a KubeletConfig, that a MachineConfig is generated for, or nil. It ignores
// the Image, which owns the registries config even when other objects are its source.
func (q *index) generatorOf(config *mcfgv1.MachineConfig) *unstructured.Unstructured {
	for _, owner := range config.OwnerReferences {
		for i := range q.State.Generators {
			if obj := &q.State.Generators[i]; obj.GetKind() == owner.Kind && obj.GetName() == owner.Name &&
				owner.Kind != "Image" {
				return obj
			}
		}
	}
	return nil
}

// origin describes who applied an object, as of the time by.
func (q *index) origin(kind string, obj metav1.Object, via string, by time.Time) Origin {
	o := Origin{Object: object.ID{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}.String(), Via: via}
	if o.Text = "from " + o.Object; via != "" {
		o.Text += " (through MachineConfig " + via + ")"
	}
	if applied := q.applied(kind, obj, &o, by); applied != "" {
		o.Text += ", " + applied
	} else {
		o.Text += "; nothing records who applied it"
	}
	return o
}

// applied fills in an origin's applier and commit, and returns them in words, or "" if nothing is known.
func (q *index) applied(kind string, obj metav1.Object, o *Origin, by time.Time) string {
	write := q.lastWrite(kind, obj, evidence.Content)
	d, delivered := evidence.DelivererOf(obj, write.Manager)
	switch {
	case write.Manager == "" && delivered:
		o.Deliverer = &d
		return "tracked by " + d.String()
	case write.Manager == "":
		return ""
	case write.Time.After(by):
		return fmt.Sprintf("written again by %s at %s, so who applied it then is not known", writer(obj, write.Manager),
			FormatTime(write.Time))
	}
	o.Manager, o.AppliedAt = write.Manager, write.Time
	text := fmt.Sprintf("applied by %s at %s", writer(obj, write.Manager), FormatTime(write.Time))
	if !delivered {
		return text
	}
	o.Deliverer = &d
	text += o.findCommit(q.Evidence.SyncsOf(d))
	// Flux keeps only the newest of the commits that build the same objects.
	if d.Tool == evidence.Flux && o.Commit != "" {
		text += " or an earlier one with the same objects"
	}
	return text
}

// findCommit finds the sync that was running at AppliedAt, sets Commit and User from it, and returns that in words. If
// syncs of several commits were running, it sets neither.
func (o *Origin) findCommit(syncs []evidence.Sync) string {
	for _, slack := range []time.Duration{0, clockSlack} {
		running := slices.DeleteFunc(slices.Clone(syncs), func(s evidence.Sync) bool {
			return o.AppliedAt.Before(s.From.Add(-slack)) || o.AppliedAt.After(s.To.Add(slack))
		})
		if len(running) == 0 {
			continue
		}
		if slices.ContainsFunc(running, func(s evidence.Sync) bool { return s.Commit != running[0].Commit }) {
			return "; its record has several commits for that time"
		}
		o.Commit, o.User = running[0].Commit, running[0].User
		if o.User != "" {
			return ", as of commit " + short(o.Commit) + ", in a sync that " + o.User + " started"
		}
		return ", as of commit " + short(o.Commit)
	}
	if i := slices.IndexFunc(syncs, func(s evidence.Sync) bool { return s.From.After(o.AppliedAt) }); i >= 0 {
		return "; the record of that sync is gone, and the first that is left since is of commit " +
			short(syncs[i].Commit)
	}
	return "; no record of that sync was found"
}

var longHash = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{28,}`)

// short abbreviates the hashes in a revision, such as Flux's main@sha1:HASH.
func short(revision string) string { return longHash.ReplaceAllString(revision, "$1") }
