-- Prints two lines and dies of SIGKILL.
import System.Posix.Signals

main :: IO ()
main = putStrLn "line 1" >> putStrLn "line 2" >> raiseSignal sigKILL
