# Line-buffers Ruby's stdout for benchline. Setting `sync` alone would tear a line printed in pieces.

own = ENV['RUBYOPT'].to_s.split(' ', 2)
ENV['RUBYOPT'] = own[1] if own[0].to_s.end_with?(File.basename(__FILE__))

if ENV['BENCHLINE_BUFFER'] == 'none'
  STDOUT.sync = true
else
  module BenchlineStdout
    def self.file_of(io)
      file = io.stat
      [file.dev, file.ino]
    end

    STREAMS = ENV['BENCHLINE_STREAMS'].to_s.split(',').map { |pair| pair.split(':').map(&:to_i) }
    RECORDED = STREAMS + [file_of(STDOUT)]
    LOGS = ENV['BENCHLINE_FOLLOW'].to_s.b.split("\n")
    EVERYWHERE = ENV['BENCHLINE_BUFFER'] == 'all'

    # A stream that the program has reopened on a file of its own keeps its buffering.
    def self.apply(io)
      by_line = EVERYWHERE || RECORDED.include?(file_of(io)) ||
                LOGS.any? { |path| File.identical?(io, path) }
      io.instance_variable_set(:@benchline_by_line, by_line)
      io.singleton_class.prepend(self)
      io
    end

    def write(*pieces)
      return super unless @benchline_by_line

      pieces.map! { |piece| String === piece ? piece : "#{piece}" } # to_s may give no string
      written = super(*pieces)
      flush if pieces.any? { |piece| piece.b.include?("\n") }
      written
    end

    # Both give an object that has lost this module.
    def dup
      BenchlineStdout.apply(super)
    end

    def reopen(*)
      BenchlineStdout.apply(super)
    end
    ruby2_keywords :reopen if respond_to?(:ruby2_keywords, true)
  end
  BenchlineStdout.apply(STDOUT)

  # STDERR.reopen(STDOUT) takes over stdout's buffering along with its file.
  module BenchlineStderr
    def reopen(*arguments)
      BenchlineStdout === arguments[0] ? BenchlineStdout.apply(super) : super
    end
    ruby2_keywords :reopen if respond_to?(:ruby2_keywords, true)
  end
  STDERR.singleton_class.prepend(BenchlineStderr)
end
