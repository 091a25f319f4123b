// Package git checks out one commit of a remote repository, within fixed limits.
//
// It implements the upload-pack protocol on go-git's encoders, because a sync needs what go-git's clone lacks: a size
// limit enforced during the download, memory use independent of object size, cancellation of every dial and handshake,
// and no use of the machine's SSH agent or configuration.
package git

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// Source names a commit of a remote repository, and how to reach it.
type Source struct {
	// URL is https, http, ssh or git, or the short form user@host:path.
	URL string
	// Ref is a branch, a tag, a full reference name or a commit. Empty means the remote's default branch.
	Ref         string
	Credentials Credentials
}

// Credentials say who the client is and whom it trusts. A user and password in the URL take precedence.
type Credentials struct {
	Username, Password string
	BearerToken        string
	PrivateKey         []byte
	Passphrase         []byte
	KnownHosts         []byte
	// CA holds PEM certificates that are trusted beside the system's.
	CA []byte
	// Proxy is the proxy URL for https and http. If it is empty, DefaultProxy applies, or else the environment.
	Proxy        string
	DefaultProxy ProxyFunc
}

// ProxyFunc picks the proxy of a request, as http.Transport.Proxy does.
type ProxyFunc = func(*http.Request) (*url.URL, error)

// CredentialsFrom reads the data of a Secret. It knows the field names of the Secret types for basic and SSH
// authentication, and those that Flux and Argo CD use.
func CredentialsFrom(data map[string][]byte) Credentials {
	first := func(names ...string) []byte {
		for _, name := range names {
			if len(data[name]) > 0 {
				return data[name]
			}
		}
		return nil
	}
	// A value made with --from-file usually ends in a newline that its author did not mean.
	line := func(names ...string) string { return strings.TrimRight(string(first(names...)), "\r\n") }
	return Credentials{
		Username:    line("username"),
		Password:    line("password", "token"),
		BearerToken: line("bearerToken"),
		PrivateKey:  first("ssh-privatekey", "identity", "sshPrivateKey"),
		Passphrase:  []byte(line("passphrase")),
		KnownHosts:  first("known_hosts"),
		CA:          first("ca.crt"),
		Proxy:       line("proxy"),
	}
}

// Limits bound what a fetch may cost. A zero field takes its default.
type Limits struct {
	// Bytes caps the download, the unpacked objects and the checked-out files, each on its own.
	Bytes int64
	// Files caps the files and directories of the checkout.
	Files int
}

// The default limits.
const (
	DefaultMaxBytes = 128 << 20
	DefaultMaxFiles = 100_000
)

func (l Limits) withDefaults() Limits {
	return Limits{Bytes: cmp.Or(l.Bytes, DefaultMaxBytes), Files: cmp.Or(l.Files, DefaultMaxFiles)}
}

// ErrTooLarge is wrapped by every refusal at a limit.
var ErrTooLarge = errors.New("the repository is too large")

func (l Limits) overBytes() error {
	size := fmt.Sprintf("%d bytes", l.Bytes)
	if l.Bytes%(1<<20) == 0 {
		size = fmt.Sprintf("%d MiB", l.Bytes>>20)
	}
	return fmt.Errorf("%w: the commit is over the size cap of %s", ErrTooLarge, size)
}

var defaultPorts = map[string]int{"https": 443, "http": 80, "ssh": 22, "git": 9418}

// CheckURL rejects a URL that cannot be fetched. That includes local paths, which would expose the operator's files.
func CheckURL(raw string) error {
	_, err := parseURL(raw)
	return err
}

func parseURL(raw string) (*transport.Endpoint, error) {
	// The parser's own error quotes the URL, password included.
	endpoint, err := transport.NewEndpoint(raw)
	if err != nil {
		return nil,
			errors.New("not a valid URL; percent-encode any special character in a password, or move it to a Secret")
	}
	if endpoint.Protocol == "git+ssh" || endpoint.Protocol == "ssh+git" {
		endpoint.Protocol = "ssh"
	}
	if _, ok := defaultPorts[endpoint.Protocol]; !ok {
		return nil, errors.New("only https, http, ssh and git URLs can be fetched, not local paths or other schemes")
	}
	if endpoint.Host == "" {
		return nil, errors.New("the URL names no host")
	}
	return endpoint, nil
}

func address(e *transport.Endpoint) string {
	return net.JoinHostPort(strings.Trim(e.Host, "[]"), strconv.Itoa(cmp.Or(e.Port, defaultPorts[e.Protocol])))
}

var userInfo = regexp.MustCompile(`^([a-zA-Z+]+://)?.*@`)

// Redact returns the URL without its user, password and query. The user is removed because it is often a token.
func Redact(raw string) string {
	withoutQuery, _, _ := strings.Cut(userInfo.ReplaceAllString(raw, "$1"), "?")
	return withoutQuery
}
