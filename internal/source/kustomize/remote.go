package kustomize

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

const (
	remoteBase = "the remote base "
	outOfReach = "daytwo fetches nothing here; copy it into the repository, for instance with kustomize localize"
)

var (
	// baseHost matches the start of a base that kustomize would clone, up to the repository's path.
	baseHost = regexp.MustCompile(`(?i)^(?:file://|(?:ssh|https?)://[^/]+/|[a-z][a-z0-9-]*@[^/:]+[/:]|github\.com[/:])`)
	// version matches a release or a commit in the path of a file.
	version = regexp.MustCompile(`v?\d+(\.\d+)+|\b[0-9a-f]{40}\b`)
)

// base is a directory of another repository.
type base struct {
	repository, revision, dir string
	// kustomize downloads an HTTP URL to learn what it is. isFile and isRepository say what it looks like.
	isFile, isRepository bool
}

func isDownload(entry string) bool {
	scheme, _, found := strings.Cut(entry, ":")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// parseBase splits a URL by kustomize's rules.
func parseBase(entry string) (base, bool) {
	address, query, _ := strings.Cut(strings.TrimPrefix(entry, "git::"), "?")
	host := baseHost.FindString(address)
	if host == "" {
		return base{}, false
	}
	rest := address[len(host):]
	values, _ := url.ParseQuery(query)
	b := base{revision: cmp.Or(values.Get("ref"), values.Get("version")), isRepository: true}
	b.isFile = manifest.HasExtension(rest) || strings.Contains(host, "raw.githubusercontent.com")
	end := len(rest)
	if i := strings.Index(rest, "_git/"); i >= 0 {
		end = afterSegments(rest, i, 2)
	} else if i := strings.Index(rest, "//"); i >= 0 {
		end = i
	} else if i := strings.Index(rest, ".git"); i >= 0 {
		end = i + len(".git")
	} else if !strings.EqualFold(host, "file://") {
		if !strings.Contains(rest, "/") {
			return base{}, false
		}
		end, b.isRepository = afterSegments(rest, 0, 2), b.revision != ""
	}
	if strings.HasPrefix(strings.ToLower(host), "github.com") {
		host = "https://github.com/"
	}
	b.repository, b.dir = host+rest[:end], path.Clean("./"+rest[end:])
	return b, end > 0
}

// afterSegments returns where some segments of a path end, counted from an offset.
func afterSegments(name string, from, count int) int {
	segments := strings.Split(name[from:], "/")
	return from + len(strings.Join(segments[:min(count, len(segments))], "/"))
}

func (l *loader) clone(b base) (t *tree.Tree, err error) {
	repository := checkout.NormalizeURL(b.repository)
	if err = notFetchedError(); l.reach.Repository != nil {
		t, err = l.reach.Repository(l.ctx, b.repository, b.revision, b.dir)
	}
	return t, renameUnseen(err, strings.TrimSuffix(remoteBase+repository+"//"+b.dir, "//."),
		repository, b.revision, b.dir)
}

// downloadInstead retries a URL that could not be cloned as a file download, if it could be a file.
func (l *loader) downloadInstead(entry string, b base, cloneErr error) (*document, *layer, error) {
	if _, unseen := tree.AsUnseen(cloneErr); !unseen && isDownload(entry) && !b.isRepository {
		if file, err := l.download(entry); err == nil && !manifest.IsForAnotherTool(file.data) {
			return file, nil, nil
		}
	}
	return nil, nil, cloneErr
}

func (l *loader) download(address string) (*document, error) {
	name := checkout.NormalizeURL(address)
	if err := l.count(name); err != nil {
		return nil, err
	}
	file, err := &document{name: name, base: path.Base(name), relative: name}, notFetchedError()
	if l.reach.Download != nil {
		file.data, err = l.reach.Download(l.ctx, address)
	}
	if err != nil {
		host, rest, _ := strings.Cut(name, "/")
		return nil, renameUnseen(err, "the remote file "+host+"/"+version.ReplaceAllString(rest, "*"), address)
	}
	l.visit(file.data)
	return file, nil
}

func notFetchedError() error { return &tree.UnseenError{Unseen: object.Unseen{Reason: outOfReach}} }

// renameUnseen sets the name of an UnseenError's part and adds inputs to its digest. Other errors are unchanged.
func renameUnseen(err error, name string, inputs ...any) error {
	part, unseen := tree.AsUnseen(err)
	if !unseen {
		return err
	}
	part.Name, part.Digest = name, object.Digest(part.Digest, inputs)
	return &tree.UnseenError{Unseen: part}
}

// pull is a helm.Remote that is never nil.
func (l *loader) pull(ctx context.Context, chart helm.Chart) (t *tree.Tree, err error) {
	name := "the chart " + checkout.NormalizeURL(chart.Repository) + "/" + chart.Name
	if err = notFetchedError(); l.reach.Chart != nil {
		t, err = l.reach.Chart(ctx, chart)
	}
	return t, renameUnseen(err, name, name, chart.Version)
}
