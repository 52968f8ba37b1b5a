# Line-buffers Ruby's stdout for benchline. Setting `sync` alone would tear a line printed in pieces.

own = ENV['RUBYOPT'].to_s.split(' ', 2)
ENV['RUBYOPT'] = own[1] if own[0].to_s.end_with?(File.basename(__FILE__))

if ENV['BENCHLINE_BUFFER'] == 'none'
  STDOUT.sync = true
else
  module BenchlineStdout
    def self.apply(io)
      io.singleton_class.prepend(self)
      io
    end

    def write(*pieces)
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
