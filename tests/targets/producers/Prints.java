// Prints two lines and is killed.
class Prints {
    public static void main(String[] arguments) throws Exception {
        System.out.println("line 1");
        System.out.println("line 2");
        new ProcessBuilder("sh", "-c", "kill -9 $PPID").start().waitFor();
    }
}
