# Line-buffers Ruby's stdout for benchline. Setting `sync` alone would tear a line printed in pieces.

own = ENV['RUBYOPT'].to_s.split(' ', 2)
ENV['RUBYOPT'] = own[1] if own[0].to_s.end_with?(File.basename(__FILE__))

if ENV['BENCHLINE_BUFFER'] == 'none'
  STDOUT.sync = true
else
  STDOUT.singleton_class.prepend(Module.new do
    def write(*pieces)
      pieces = pieces.map(&:to_s)
      written = super(*pieces)
      flush if pieces.any? { |piece| piece.b.include?("\n") }
      written
    end
  end)
end
